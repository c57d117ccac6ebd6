//! Whole functions: a procedure, and what initialises a global.

use cranelift_module::DataId;

use super::aggregates::store_at;
use super::context::{Context, Storage};
use super::frame::begin_automatics;
use super::operands::storage_address;
use super::regions::{body, inline};
use super::transfer::received;
use super::{holdings, notes};
use crate::compiler::analysis::{Delivery, Signature};
use crate::compiler::fir::Operation;
use crate::error::{Result, ensure, error};

pub fn function(cx: &mut Context, function: &Operation, signature: &Signature) -> Result<()> {
    cx.locate(function);
    let (region, mut arguments) = (function.region(0)?, cx.f.enter(&signature.plan)?);
    let parameters =
        &cx.fir()[*region.first().ok_or_else(|| error!(InvalidFir, "it has no body"))?].arguments;
    if signature.delivery == Delivery::Hidden {
        cx.frame.result_address = Some(arguments.remove(0).scalar()?);
    }
    ensure!(
        parameters.len() == arguments.len(),
        InvalidFir,
        "its first block does not take its parameters"
    );
    for (parameter, argument) in parameters.iter().zip(arguments) {
        let value = received(cx, argument, cx.fir().type_of(*parameter))?;
        cx.define(*parameter, value)?;
    }
    cx.frame.signature = Some(signature.clone());
    cx.notes.is_internal = function.has("fir.host_symbol");
    let start = notes::mark(cx);
    begin_automatics(cx, function)?;
    holdings::begin(cx)?;
    notes::as_scratch(cx, start);
    cx.frame.host = cx.facts.is_host.then(|| cx.f.enter_host()).transpose()?;
    body(cx, region)
}

/// Runs a global's region. Descriptors and addresses are thus made as they are anywhere else.
pub fn initialiser(cx: &mut Context, global: &Operation, data: DataId) -> Result<()> {
    let room = cx.unit.size(global.ty("type")?)?;
    match *inline(cx, global.region(0)?)? {
        [value] if cx.unit.size(cx.fir().type_of(value))? <= room => {
            let address = storage_address(cx, Storage::Global(data));
            store_at(cx, value, address.into())
        }
        _ => Err(error!(InvalidFir, "its region must yield one value of its type")),
    }
}
