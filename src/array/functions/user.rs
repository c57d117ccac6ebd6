//! Element functions of the user's own.

use crate::array::expression::{Expression, Term};
use crate::array::lanes::{element_of, lane_of};
use crate::array::{lanes::require_computable, reduce::scalar_from};
use crate::clif::symbols::function_address;
use crate::clif::{Emitter, closure::define_closure, validate::require_open_block};
use crate::descriptor::{Scalar, scalar::require_scalar};
use crate::error::{Result, ensure};
use crate::kernel::launch::calls::{for_each_lane, signature};
use crate::types::ElementType;

/// Each takes a row of the kernel's stack.
const MOST_OPERANDS: usize = 64;

impl Emitter<'_, '_> {
    /// An expression that applies a function of yours to each element of up to 64 operands.
    ///
    /// `function(f, elements)` is run once, now, and emits the code for one element. It may call a
    /// C function or a [Fortran procedure](Self::call_procedure). That code goes in a function of its
    /// own, so it cannot use a value of your function: make that an operand.
    ///
    /// The code must be pure, as an `ELEMENTAL` procedure is. It may run for the elements in any
    /// order, more than once and on any thread, but never for one that a mask leaves out.
    ///
    /// ```
    /// use fortlift::cranelift_codegen::ir::InstBuilder;
    /// use fortlift::{ElementType, Emitter, Expression, Result, Scalar, View};
    ///
    /// /// `words = byte_swap(words) + 1`
    /// fn swap(f: &mut Emitter, words: &View) -> Result<()> {
    ///     let swapped = f.elemental(ElementType::INTEGER4, &[words.into()], |f, x| {
    ///         Ok(Scalar::new(ElementType::INTEGER4, f.ins().bswap(x[0].value())))
    ///     })?;
    ///     f.assign_elements(words, &(swapped + 1))
    /// }
    /// ```
    pub fn elemental(
        &mut self,
        result: ElementType,
        operands: &[Expression],
        function: impl FnOnce(&mut Emitter, &[Scalar]) -> Result<Scalar>,
    ) -> Result<Expression> {
        require_open_block(self)?;
        require_computable(result)?;
        ensure!(
            operands.len() <= MOST_OPERANDS,
            Limit,
            "an element function has {MOST_OPERANDS} operands at most"
        );
        let call = |term| Expression::elementwise(result, term, operands.into());
        call(Term::Indices)?;
        let parts = |operand: &Expression| element_of(operand.ty()).parts();
        let lanes =
            Vec::from_iter(operands.iter().flat_map(|it| vec![lane_of(it.ty()); parts(it)]));
        let (file, line) = (self.file.clone(), self.line);
        let id = define_closure(self, &signature(self), |f, given| {
            f.at(&file, line);
            for_each_lane(f, given[0], &lanes, |f, mut values| {
                let element =
                    |it: &Expression| Some(scalar_from(it.ty(), values.split_off(..parts(it))?));
                let mut value = function(f, &Vec::from_iter(operands.iter().filter_map(element)))?;
                ensure!(
                    value.ty() == result,
                    ArgumentType,
                    "the element function gave {}, not {result}",
                    value.ty()
                );
                require_scalar(f, value)?;
                Ok(value.parts().map(|part| *part).collect())
            })
        })?;
        call(Term::Call(function_address(self, id)?))
    }
}
