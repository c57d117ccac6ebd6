//! DO loops, implied DO loops that can stop early, and DO CONCURRENT.

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC};

use super::fault::{Fault, Required, Result, require};
use super::function::Lowering;
use super::item::Item;
use crate::compiler::fir::{MAX_DEPTH, Operation, Region, ValueId};

fn only_region<'u>(operation: &'u Operation<'u>) -> Result<(&'u Region<'u>, &'u [ValueId])> {
    let [region] = operation.regions.as_slice() else { return Err(Fault::Malformed) };
    Ok((region, &region.first().required()?.arguments))
}

impl<'u> Lowering<'_, '_, 'u> {
    pub fn do_loop(&mut self, operation: &'u Operation<'u>) -> Result<()> {
        let [&[first], &[last], &[step], _, carried] = operation.groups()? else {
            return Err(Fault::Malformed);
        };
        let carried = self.parts(carried)?;
        let state = self.counted(operation, [first, last, step], &carried, |this, state| {
            this.iteration(operation, state)
        })?;
        self.define_from_parts(
            &operation.results,
            &state[usize::from(!operation.has("finalValue"))..],
        )
    }

    pub fn iterate_while(&mut self, operation: &'u Operation<'u>) -> Result<()> {
        let &[first, last, step, go, ..] = operation.operands.as_slice() else {
            return Err(Fault::Malformed);
        };
        self.condition(go)?;
        let (first, last, step) = (self.word(first)?, self.word(last)?, self.word(step)?);
        let state = [vec![first], self.parts(&operation.operands[3..])?].concat();
        let test = |this: &mut Self, state: &[Value]| {
            let upwards = this.f.ins().icmp_imm_s(IntCC::SignedGreaterThan, step, 0);
            let below = this.f.ins().icmp(IntCC::SignedLessThanOrEqual, state[0], last);
            let above = this.f.ins().icmp(IntCC::SignedGreaterThanOrEqual, state[0], last);
            let within = this.f.ins().select(upwards, below, above);
            this.f.ins().band(within, state[1])
        };
        let state = self.repeat(&state, test, |this, state| {
            let carried = this.iteration(operation, state)?;
            Ok([vec![this.f.ins().iadd(state[0], step)], carried].concat())
        })?;
        self.define_from_parts(
            &operation.results,
            &state[usize::from(!operation.has("finalValue"))..],
        )
    }

    /// One pass through a loop's body. The state is the index and then the carried values.
    fn iteration(&mut self, operation: &'u Operation<'u>, state: &[Value]) -> Result<Vec<Value>> {
        let (region, arguments) = only_region(operation)?;
        self.define_from_parts(arguments, state)?;
        self.scoped(operation, |this| {
            let yielded = this.inline(region)?;
            this.parts(yielded.get(usize::from(operation.has("finalValue"))..).required()?)
        })
    }

    /// The count is fixed beforehand (F2018 11.1.7.4.1), so an index near HUGE cannot wrap.
    fn counted(
        &mut self,
        operation: &Operation<'_>,
        [first, last, step]: [ValueId; 3],
        carried: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let unit_step = matches!(self.item(step)?, Item::Constant(1));
        let (first, last, stride) = (self.word(first)?, self.word(last)?, self.word(step)?);
        self.report_zero(operation, step, "the step of a DO loop is zero")?;
        let span = self.f.ins().isub(last, first);
        let span = self.f.ins().iadd(span, stride);
        let count = if unit_step { span } else { self.f.ins().sdiv(span, stride) };
        let test = |this: &mut Self, state: &[Value]| {
            this.f.ins().icmp_imm_s(IntCC::SignedGreaterThan, state[0], 0)
        };
        let state = self.repeat(&[&[count, first], carried].concat(), test, |this, state| {
            let carried = body(this, &state[1..])?;
            let stride = this.word(step)?;
            let counters =
                vec![this.f.ins().iadd_imm_s(state[0], -1), this.f.ins().iadd(state[1], stride)];
            Ok([counters, carried].concat())
        })?;
        Ok(state[1..].to_vec())
    }

    /// Runs the iterations in order, with the first index outermost as Flang has it. A REDUCE
    /// variable is then simply the variable itself.
    pub fn concurrent_loop(&mut self, operation: &'u Operation<'u>, level: usize) -> Result<()> {
        let [firsts, lasts, steps, locals, reduced] = operation.groups()?;
        let (region, arguments) = only_region(operation)?;
        let rank = firsts.len();
        require(lasts.len() == rank && steps.len() == rank && rank < MAX_DEPTH as usize)?;
        require(arguments.len() == rank + locals.len() + reduced.len())?;
        if level < rank {
            let inner = |this: &mut Self, state: &[Value]| {
                this.define(arguments[level], Item::Scalar(state[0]))?;
                this.concurrent_loop(operation, level + 1).map(|()| Vec::new())
            };
            return self
                .counted(operation, [firsts[level], lasts[level], steps[level]], &[], inner)
                .map(drop);
        }
        let (private, shared) = arguments[rank..].split_at(locals.len());
        let reduced =
            reduced.iter().map(|value| self.item(*value).cloned()).collect::<Result<_>>()?;
        self.define_all(shared, reduced)?;
        let names = operation.list("local_syms").unwrap_or_default();
        let recipes = names.iter().map(|name| self.source.definitions.get(name.name()?).copied());
        let recipes: Vec<_> = recipes.collect::<Option<_>>().required()?;
        require(recipes.len() == locals.len())?;

        let mark = self.mark();
        for ((recipe, original), private) in recipes.iter().zip(locals).zip(private) {
            let place = self.temporary_for(recipe.ty("type")?)?;
            self.define(*private, Item::Address(place))?;
            for region in 0..2 {
                if let [made] = self.apply(recipe, region, &[*original, *private])? {
                    self.define(*private, self.item(*made)?.clone())?;
                }
            }
        }
        self.inline(region)?;
        for (recipe, private) in recipes.iter().zip(private) {
            self.apply(recipe, 2, &[*private])?;
        }
        self.release_to(mark);
        Ok(())
    }

    /// A region of a `fir.local`: 0 initialises the local copy, 1 assigns to it and 2 destroys it.
    fn apply(
        &mut self,
        recipe: &'u Operation<'u>,
        region: usize,
        arguments: &[ValueId],
    ) -> Result<&'u [ValueId]> {
        let region = recipe.regions.get(region).required()?;
        let Some(block) = region.first() else { return Ok(&[]) };
        // One that applied itself would never end.
        require(!std::mem::replace(&mut self.in_recipe, true))?;
        let items =
            arguments.iter().map(|value| self.item(*value).cloned()).collect::<Result<_>>()?;
        self.define_all(&block.arguments, items)?;
        let yielded = self.inline(region);
        self.in_recipe = false;
        yielded
    }
}
