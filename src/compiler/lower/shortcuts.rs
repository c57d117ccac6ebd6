//! With `-O`, generated code takes the place of the runtime's commonest calls. It gives the same
//! results, and leaves to the runtime whatever turns out to be unusual, errors included.

use crate::{Category, ElementType};
use cranelift_codegen::ir::{InstBuilder, condcodes::IntCC, types::*};

use super::boxes::Boxed;
use super::fault::{Fault, Result};
use super::function::Lowering;
use super::item::Item;
use super::stand_ins::Task;
use crate::compiler::fir::{Operation, ValueId};

impl<'u> Lowering<'_, '_, 'u> {
    /// The results of a call, or `None` if it has to be made.
    pub fn shortcut(
        &mut self,
        entry: &str,
        call: &'u Operation<'u>,
    ) -> Result<Option<Vec<Item<'u>>>> {
        Ok(match (entry, call.operands.as_slice(), call.results.as_slice()) {
            _ if !self.options.optimise => None,
            ("_FortranAAssign", &[to, from, _, _], []) => self.assign(to, from, call)?,
            ("_FortranAInitialize", &[object, _, _], []) => {
                self.needs_no_initialisation(object).then(Vec::new)
            }
            ("_FortranACharacterCompareScalar1", &[x, y, m, n], [_]) => {
                Some(self.compare_characters([x, y], [m, n], call)?)
            }
            _ => self.reduction(entry, call)?.map(|result| vec![result]),
        })
    }

    /// Between numbers or logical values of one type.
    fn assign(
        &mut self,
        to: ValueId,
        from: ValueId,
        call: &'u Operation<'u>,
    ) -> Result<Option<Vec<Item<'u>>>> {
        let (Some(&variable), Some(value)) = (self.converted.get(&to), self.original_view(from))
        else {
            return Ok(None);
        };
        let boxed = self.types.pointee(self.type_of(variable));
        let (ty, rank) = self.source.declaration(boxed)?;
        let is_plain =
            !matches!(ty.category(), Category::Character | Category::Derived | Category::Unlimited);
        // As integers, all bits are kept, and one kernel serves every type of a size.
        let size = value.element_size().constant().and_then(|size| u8::try_from(size).ok());
        let (Some(Ok(bits)), Some(rank @ 1..)) =
            (size.map(|size| ElementType::new(Category::Integer, size)), rank)
        else {
            return Ok(None);
        };
        if !is_plain || value.ty() != ty || ![0, rank].contains(&value.rank()) {
            return Ok(None);
        }
        let task = if value.rank() == 0 { Task::Fill } else { Task::Assign };
        self.call_stand_in(task, (bits, rank), call).map(Some)
    }

    /// Flang has the runtime initialise the result of any function of derived type.
    fn needs_no_initialisation(&self, object: ValueId) -> bool {
        let Ok(&Item::Box(Boxed::Viewed { ty, .. })) = self.item(object) else { return false };
        let declared = self.source.declared(self.types.element(self.types.object(ty)));
        !self.is_polymorphic(ty) && declared.is_some_and(|info| info.has("no_init"))
    }

    /// The first characters decide most comparisons.
    fn compare_characters(
        &mut self,
        texts: [ValueId; 2],
        lengths: [ValueId; 2],
        call: &'u Operation<'u>,
    ) -> Result<Vec<Item<'u>>> {
        let (m, n) = (self.word(lengths[0])?, self.word(lengths[1])?);
        let (shorter, longer) = (self.f.ins().smin(m, n), self.f.ins().smax(m, n));
        let has_first = self.compare_with(IntCC::SignedGreaterThan, shorter, 0);
        // An empty text may have no memory.
        let spare = self.temporary(1).map(|place| self.address(place))?;
        let mut first = |text| {
            let address = self.scalar(text)?;
            let address = self.f.ins().select(has_first, address, spare);
            let code = self.read(I8, address.into());
            Ok::<_, Fault>(self.resize(code, I32, false))
        };
        let (x, y) = (first(texts[0])?, first(texts[1])?);
        let order = self.f.ins().isub(x, y);
        let differ = self.compare_with(IntCC::NotEqual, order, 0);
        let are_all = self.compare_with(IntCC::Equal, longer, 1);
        let decide = self.f.ins().bor(differ, are_all);
        let (decided, join) = (self.f.ins().band(has_first, decide), self.block(&[I32]));
        let edge = self.edge(join, &[order])?;
        self.follow_if(decided, &edge);
        let result = self.call_named(call.text("callee")?, call)?;
        self.define_all(&call.results, result)?;
        let edge = self.edge_with(join, &call.results)?;
        self.follow(&edge);
        Ok(vec![Item::Scalar(self.enter_sealed(join)[0])])
    }
}
