//! Descriptors as IR: views that exist only while emitting, and descriptors in memory.

mod actual;
mod element;
mod embox;
mod inquiry;
mod rebox;
mod scalar;
mod section;
mod stored;
mod temporary;
mod view;

pub use actual::Actual;
pub use element::Element;
pub use embox::Bounds;
pub use scalar::Scalar;
pub use section::Subscript;
pub use stored::Descriptor;
pub use temporary::Temporary;
pub use view::{Dimension, View};
