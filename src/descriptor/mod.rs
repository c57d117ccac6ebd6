//! Descriptors as IR: views that exist only while emitting, and descriptors in memory.

mod actual;
mod any_rank;
mod character;
mod compatible;
mod dynamic;
mod element;
mod embox;
mod inquiry;
mod literal;
mod notation;
mod packed;
mod pointer;
mod procedure;
mod rebox;
mod scalar;
mod section;
mod stored;
mod stub;
mod temporary;
mod trampoline;
mod view;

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
