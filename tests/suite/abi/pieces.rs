//! Renders plans as the data that `pieces.c` makes calls from.

use std::fmt::Write;

use fortlift::Abi;
use fortlift::abi::{CType, CallPlan, Content, Extension, Location, Operand, Slot};

use super::c::narrow_letter;
use super::signatures::{inputs, promoted};
use crate::support::Outcome;

pub fn source(plans: &[CallPlan]) -> Outcome<String> {
    let mut text = include_str!("pieces.c").to_owned();
    text += "const struct piece *const plans[] = {\n";
    for plan in plans {
        text += "(const struct piece[]){";
        // The buffer that Flang's character functions hand back is no value of the test's.
        let buffer = plan.prototype().result() == Some(&CType::Character);
        let results = if buffer { &[] } else { plan.results() };
        for (slots, returned) in [(plan.arguments(), false), (results, true)] {
            let extras = if returned { &[] } else { plan.extra_arguments() };
            for slot in slots.iter().chain(extras) {
                text += &piece(plan, slot, returned)?;
            }
            text += "{END},";
        }
        text += "},\n";
    }
    writeln!(
        text,
        "}};\nfunction *ours[] = {{{}}};",
        "(function *)call_by_pieces, 0,".repeat(plans.len())
    )?;
    Ok(text)
}

fn piece(plan: &CallPlan, slot: &Slot, returned: bool) -> Outcome<String> {
    let (kind, of, offset, size) = match (slot.content, slot.extension) {
        (Content::Piece { of, offset, size }, Extension::None) => ("BYTES", of, offset, size),
        (Content::Piece { of, offset, size }, Extension::Sign) => ("SIGNED", of, offset, size),
        (Content::Piece { of, offset, size }, Extension::Zero) => ("UNSIGNED", of, offset, size),
        (Content::Address(of), _) => ("ADDRESS", of, 0, 0),
        _ => return Ok(String::new()),
    };
    let count = inputs(plan.prototype()).count();
    let buffers = count - plan.prototype().parameters().len();
    let value = match of {
        Operand::Argument(position) => buffers + position,
        Operand::Result if buffers == 1 => 0,
        Operand::Result => count,
    };
    let variadic = matches!(of, Operand::Argument(at) if at >= plan.prototype().named_count());
    let (kind, size) = match plan.prototype().parameters().get(value).filter(|_| variadic) {
        Some(&CType::F32) => ("DOUBLE", size),
        Some(ty) if promoted(ty) != *ty => {
            let kind = if narrow_letter(ty) == Some(b's') { "SIGNED" } else { "UNSIGNED" };
            (kind, plan.target().layout(ty)?.size)
        }
        _ => (kind, size),
    };
    let (bank, place) = match slot.location {
        Location::Stack(offset) => ("STACK", offset as usize),
        register => (banks(plan.target().abi(), returned).iter())
            .find_map(|(bank, names)| {
                Some((*bank, names.split(' ').position(|name| name == register.to_string())?))
            })
            .ok_or_else(|| format!("{register} carries nothing in this ABI:\n{plan}"))?,
    };
    Ok(format!("{{{bank},{place},{kind},{value},{offset},{size}}},"))
}

/// The registers that the arguments and results of the call in `pieces.c` are in.
fn banks(abi: Abi, returned: bool) -> &'static [(&'static str, &'static str)] {
    const SSE: (&str, &str) = ("FLOATING", "xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7");
    match abi {
        // Every register of Windows' is among System V's, so one call serves both.
        Abi::X64SystemV | Abi::X64Windows if returned => {
            &[("GENERAL", "rax rdx"), SSE, ("X87", "st0 st1")]
        }
        Abi::X64SystemV | Abi::X64Windows => &[("GENERAL", "rdi rsi rdx rcx r8 r9"), SSE],
        Abi::I386 => &[("GENERAL", "eax edx"), SSE, ("X87", "st0")],
        Abi::Riscv64 => &[
            ("GENERAL", "a0 a1 a2 a3 a4 a5 a6 a7"),
            ("FLOATING", "fa0 fa1 fa2 fa3 fa4 fa5 fa6 fa7"),
        ],
        Abi::S390x => &[("GENERAL", "r2 r3 r4 r5 r6"), ("FLOATING", "f0 f2 f4 f6")],
        Abi::Ppc64le => &[
            ("GENERAL", "r3 r4 r5 r6 r7 r8 r9 r10"),
            ("FLOATING", "f1 f2 f3 f4 f5 f6 f7 f8 f9 f10 f11 f12 f13"),
            ("VECTOR", "v2 v3 v4 v5 v6 v7 v8 v9 v10 v11 v12 v13"),
        ],
        Abi::Aapcs64 | Abi::Arm64Apple | Abi::Arm64Windows => &[
            ("GENERAL", "x0 x1 x2 x3 x4 x5 x6 x7"),
            ("FLOATING", "v0 v1 v2 v3 v4 v5 v6 v7"),
            ("RESULT_ADDRESS", "x8"),
        ],
        _ => &[],
    }
}
