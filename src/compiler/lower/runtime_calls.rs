//! Calls by name. Those of the runtime's intrinsics get the library's corrections.

use super::calls::call_with;
use super::context::{Context, Lowered};
use crate::ElementType;
use crate::compiler::fir::{Opcode, Operation, Type, ValueId};
use crate::error::{Result, ensure};
use crate::intrinsics::corrections::{Declared, RuntimeCall};
use crate::table::Computes;

/// `name` is what FIR calls the function.
pub fn call_named(cx: &mut Context, operation: &Operation, name: &str) -> Result<Vec<Lowered>> {
    let symbol = cx.unit.symbol(name);
    cx.symbols.require_function(name, &symbol)?;
    let rules = cx.symbols.rules(name, &symbol);
    call_with(cx, operation, &operation.operands, rules, |cx, plan, arguments| {
        let Some(intrinsic) = Computes::of(name) else {
            return cx.f.call(symbol.as_str(), plan, arguments);
        };
        let entry = cx.unit.codegen.entry(name)?;
        // The runtime expects the operation's result in memory, and Flang returns it on the x87 stack.
        let is_faulty =
            (intrinsic, entry.named_type()) == (Computes::Reduce, Some(ElementType::COMPLEX10));
        ensure!(
            !is_faulty,
            Unsupported,
            "Flang's runtime gives NaN for REDUCE of COMPLEX(10); write it as a loop"
        );
        let (ours, theirs) =
            (plan.signature().params, cx.unit.codegen.plan(&entry.prototype())?.signature().params);
        let agree = ours.iter().map(|it| it.value_type).eq(theirs.iter().map(|it| it.value_type));
        ensure!(
            agree && arguments.len() == entry.parameters().len(),
            InvalidFir,
            "its operands are not those of {entry}"
        );
        let declared = operation.operands.iter().map(|operand| declared(cx, *operand));
        let declared = declared.collect::<Result<Vec<_>>>()?;
        RuntimeCall { entry: &entry, plan, arguments: arguments.into(), declared: &declared }
            .emit(cx.f)
    })
}

/// What a box was declared as, before Flang converted it to the `!fir.box<none>` that entries take.
fn declared(cx: &Context, operand: ValueId) -> Result<Declared> {
    let fir = cx.fir();
    let original = fir.trace(operand, |it| matches!(it.opcode, Opcode::Convert | Opcode::Identity));
    let Type::Box { .. } = fir.kind_of(original) else { return Ok(Declared::default()) };
    Ok(match fir.types.declaration(fir.type_of(original))? {
        (ElementType::UNLIMITED, rank) => {
            Declared { ty: None, rank: rank.filter(|rank| *rank > 0) }
        }
        (ty, rank) => Declared { ty: Some(ty), rank },
    })
}
