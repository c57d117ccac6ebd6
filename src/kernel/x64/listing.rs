//! Instructions beside their bytes, so that a disassembler can check the encoder.

use super::Assembled;
use super::encode::encode;
use super::instruction::{Bank, Base, Register, Source};

/// What an instruction is meant to be.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Listed {
    pub bytes: Vec<u8>,
    pub name: &'static str,
    /// The length of its vectors, in bytes.
    pub width: u8,
    /// Each is `r`, `v` or `k` for its bank, and a number: the result, the sources, then the mask.
    pub registers: Vec<(char, u8)>,
    /// A general register's number, or none for the constants, and the displacement from it.
    pub memory: Option<(Option<u8>, i32)>,
    /// The number of a general register that is added to that.
    pub index: Option<u8>,
    pub immediate: Option<i32>,
}

impl Assembled {
    pub fn listing(&self) -> Vec<Listed> {
        let listed = self.trace.iter().map(|it| {
            let mut bytes = Vec::new();
            encode(it, &mut bytes);
            let (b, memory) = match it.b {
                Source::None => (None, None),
                Source::Register(b) => (Some(b), None),
                Source::Memory(Base::Register(base) | Base::Sum(base, _), offset) => {
                    (None, Some((Some(base.number()), offset)))
                }
                Source::Memory(Base::Locals, offset) => {
                    (None, Some((Some(Register::RSP.number()), offset)))
                }
                Source::Memory(Base::Arguments, offset) => {
                    (None, Some((Some(Register::RBP.number()), 16 + offset)))
                }
                Source::Memory(Base::Lanes(all), offset) => (Some(all), Some((None, offset))),
                Source::Memory(Base::Pool, offset) => (None, Some((None, offset))),
            };
            let named = |register: Register| match register.bank() {
                Bank::Word => ('r', register.number()),
                Bank::Vector => ('v', register.number()),
                Bank::Mask => ('k', register.number()),
            };
            let registers =
                [it.result, it.a, b, it.mask].into_iter().flatten().map(named).collect();
            Listed {
                bytes,
                name: it.opcode.name,
                width: it.width,
                registers,
                memory,
                index: if let Source::Memory(Base::Sum(_, it), _) = it.b {
                    Some(it.number())
                } else {
                    None
                },
                immediate: it.immediate,
            }
        });
        listed.collect()
    }
}
