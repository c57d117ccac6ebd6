//! Views whose type only the running program knows.

use super::{View, element::Contents};
use crate::clif::{Emitter, Index};
use crate::error::{Result, ensure};

impl Emitter<'_, '_> {
    /// The same object as a `CLASS(*)` whose dynamic type has this [code](View::type_code).
    ///
    /// Given the size and type information of another object's elements, through
    /// [`Element::derived`](crate::Element::derived), this describes new memory after a `MOLD`.
    pub fn with_type_code(&mut self, view: &View, code: impl Into<Index>) -> Result<View> {
        self.require_view(view)?;
        let code = self.require_index("the type code", code.into())?;
        let fits = code.constant().is_none_or(|code| i8::try_from(code).is_ok());
        ensure!(fits, ArgumentValue, "a type code is one signed byte");
        let view = view.unlimited();
        let contents = Contents { type_code: Some(self.widen(code)), ..view.contents };
        Ok(View { contents, ..view })
    }
}
