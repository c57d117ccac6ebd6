//! With `-O`, generated code takes the place of the runtime's commonest calls. It gives the same
//! results, and leaves to the runtime whatever turns out to be unusual, errors included.

use fortlift::cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC, types::*};
use fortlift::{Category, Descriptor, ElementType, Expression, View};

use super::boxes::Boxed;
use super::fault::{Fault, Result};
use super::function::Lowering;
use super::item::Item;
use crate::fir::{Operation, ValueId};

impl<'u> Lowering<'_, '_, 'u> {
    /// The results of a call, or `None` if it has to be made.
    pub fn shortcut(&mut self, entry: &str, call: &Operation<'_>) -> Result<Option<Vec<Item<'u>>>> {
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

    /// The scalars that `usual` gives; or, in an unusual case, the results of the call.
    pub fn unless_unusual(
        &mut self,
        unusual: Value,
        call: &Operation<'_>,
        usual: impl FnOnce(&mut Self) -> Result<Vec<Value>>,
    ) -> Result<Vec<Item<'u>>> {
        let (slow, join) = (self.block(&[]), self.block(&self.part_types(&call.results)?));
        self.f.builder().set_cold_block(slow);
        let edge = self.edge(slow, &[])?;
        self.follow_if(unusual, &edge);
        let parts = usual(self)?;
        self.jump(join, &parts)?;

        self.enter_sealed(slow);
        let results = self.call_named(call.text("callee")?, call)?;
        self.define_all(&call.results, results)?;
        let parts = self.parts(&call.results)?;
        self.jump(join, &parts)?;
        Ok(self.enter_sealed(join).into_iter().map(Item::Scalar).collect())
    }

    /// Between numbers or logical values of one type, if the variable needs no allocation.
    fn assign(
        &mut self,
        to: ValueId,
        from: ValueId,
        call: &Operation<'_>,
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
        let addresses = [self.scalar(to)?, self.box_address(from)?];
        let to = self.f.load(&Descriptor::new(addresses[0], bits, rank))?;
        let from = self.f.load(&Descriptor::new(addresses[1], bits, value.rank()))?;
        let unusual = self.lacks_room(&to, &from)?;
        self.locate(call);
        let copy = |this: &mut Self| {
            Ok(this.f.assign_elements(&to, &Expression::from(&from)).map(|()| Vec::new())?)
        };
        self.unless_unusual(unusual, call, copy).map(Some)
    }

    /// Whether either is unallocated, or their shapes differ.
    fn lacks_room(&mut self, to: &View, from: &View) -> Result<Value> {
        let (x, y) = (self.f.address(to)?, self.f.address(from)?);
        let lower = self.f.ins().umin(x, y);
        let mut lacks = self.compare_with(IntCC::Equal, lower, 0);
        for (m, n) in to.shape().zip(from.shape()) {
            let (m, n) = (self.f.value(m)?, self.f.value(n)?);
            let differ = self.f.ins().icmp(IntCC::NotEqual, m, n);
            lacks = self.f.ins().bor(lacks, differ);
        }
        Ok(lacks)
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
        call: &Operation<'_>,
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
        let tie = self.compare_with(IntCC::Equal, order, 0);
        let has_more = self.compare_with(IntCC::SignedGreaterThan, longer, 1);
        let open = self.f.ins().band(tie, has_more);
        let is_empty = self.f.ins().bxor_imm_u(has_first, 1);
        let open = self.f.ins().bor(open, is_empty);
        self.unless_unusual(open, call, |_| Ok(vec![order]))
    }
}
