//! With `-O`, generated kernels take the place of the runtime's total reductions.

use super::fault::Result;
use super::function::Lowering;
use super::item::Item;
use crate::fir::Operation;

impl<'u> Lowering<'_, '_, 'u> {
    pub fn reduction(&mut self, _name: &str, _call: &Operation<'_>) -> Result<Option<Item<'u>>> {
        Ok(None)
    }
}
