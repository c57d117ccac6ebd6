//! Descriptors as IR: views that exist only while emitting, and descriptors in memory.

mod actual;
pub(crate) mod any_rank;
mod character;
pub(crate) mod compatible;
mod dynamic;
pub(crate) mod element;
pub(crate) mod elements;
pub(crate) mod embox;
pub(crate) mod inquiry;
pub(crate) mod literal;
mod notation;
pub(crate) mod packed;
pub(crate) mod pointer;
mod procedure;
mod rebox;
pub(crate) mod scalar;
mod section;
pub(crate) mod stored;
mod stub;
pub(crate) mod temporary;
mod trampoline;
pub(crate) mod view;

pub use actual::Actual;
pub use any_rank::{Header, LowerBounds};
pub use character::CharacterBox;
pub use element::Element;
pub use embox::Bounds;
pub use packed::{Intent, Packed};
pub use procedure::{HostScope, ProcedureBox};
pub use scalar::Scalar;
pub use section::Subscript;
pub use stored::Descriptor;
pub use temporary::Temporary;
pub use view::{Dimension, View};

pub(crate) use element::Contents;
pub(crate) use embox::Shape;
pub(crate) use literal::Literal;
pub(crate) use temporary::Components;
pub(crate) use view::Extents;

#[cfg(feature = "jit")]
pub(crate) use trampoline::MAPPINGS;
