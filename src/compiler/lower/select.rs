//! Branches with many ways: computed GO TO, SELECT CASE, SELECT RANK and SELECT TYPE.

use cranelift_codegen::ir::{Block, InstBuilder, Value, condcodes::IntCC};

use super::fault::{Fault, Required, Result, require};
use super::function::Lowering;
use super::literals;
use crate::compiler::fir::{Attribute, Operation, Type, ValueId};

impl<'u> Lowering<'_, '_, 'u> {
    pub fn select(&mut self, operation: &'u Operation<'u>, targets: &[Block]) -> Result<()> {
        let (selector, [_, bounds, arguments]) = (operation.first()?, operation.groups()?);
        let tags = operation.list("case_tags")?;
        let arguments = operation.split(arguments, "target_operand_offsets")?;
        let bounds = match operation.name {
            "fir.select_case" => operation.split(bounds, "compare_operand_offsets")?,
            _ => vec![&[][..]; tags.len()],
        };
        require([targets.len(), arguments.len(), bounds.len()] == [tags.len(); 3])?;

        let mut cases: Vec<_> = (0..tags.len()).collect();
        cases.sort_by_cached_key(|case| match tags[*case] {
            Attribute::Unit => u32::MAX,
            // Of the CLASS IS guards that match, the most extended type wins (F2018 11.1.11.2).
            Attribute::TypeGuard { ty, exact: false } => {
                u32::MAX - 1 - self.source.ancestor_count(ty)
            }
            _ => 0,
        });
        let (last, tested) = cases.split_last().required()?;
        for &case in tested {
            let matches = match tags[case] {
                Attribute::TypeGuard { ty, exact } => self.has_type(selector, ty, exact)?,
                _ => self.in_range(selector, &tags[case], bounds[case])?,
            };
            let edge = self.edge_with(targets[case], arguments[case])?;
            self.follow_if(matches, &edge);
        }
        let edge = self.edge_with(targets[*last], arguments[*last])?;
        self.follow(&edge);
        Ok(())
    }

    fn in_range(
        &mut self,
        selector: ValueId,
        tag: &Attribute<'_>,
        bounds: &[ValueId],
    ) -> Result<Value> {
        let at_least = match self.kind_of(selector) {
            Type::Integer { unsigned: true, .. } => IntCC::UnsignedGreaterThanOrEqual,
            Type::Integer { .. } | Type::Logical { .. } => IntCC::SignedGreaterThanOrEqual,
            _ => return Err(Fault::Malformed),
        };
        require(bounds.iter().all(|bound| self.form_of(*bound) == self.form_of(selector)))?;
        let (value, bounds) = (self.scalar(selector)?, self.parts(bounds)?);
        Ok(match (tag, bounds.as_slice()) {
            (Attribute::Number(text), []) => {
                let ty = self.machine_type(value);
                let point = self.constant(ty, literals::integer(text).required()? as i128);
                self.f.ins().icmp(IntCC::Equal, value, point)
            }
            (Attribute::Dialect { name, .. }, bounds) => match (*name, bounds) {
                ("#fir.point", &[point]) => self.f.ins().icmp(IntCC::Equal, value, point),
                ("#fir.lower", &[low]) => self.f.ins().icmp(at_least, value, low),
                ("#fir.upper", &[high]) => self.f.ins().icmp(at_least, high, value),
                ("#fir.interval", &[low, high]) => {
                    let above = self.f.ins().icmp(at_least, value, low);
                    let below = self.f.ins().icmp(at_least, high, value);
                    self.f.ins().band(above, below)
                }
                _ => return Err(Fault::Malformed),
            },
            _ => return Err(Fault::Malformed),
        })
    }
}
