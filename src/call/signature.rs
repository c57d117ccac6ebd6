//! From a plan to a Cranelift signature.

use cranelift_codegen::ir::{AbiParam, ArgumentExtension, ArgumentPurpose, Signature, Type, types};

use crate::abi::{CallPlan, Content, Extension, Machine, Operand, Slot};
use crate::clif::{float_type, integer_type};

impl CallPlan {
    /// The signature to declare or define the function with. It needs no ISA flag.
    ///
    /// A plain call with it is wrong if the plan has [extra arguments](Self::extra_arguments) or a
    /// [stack alignment](Self::stack_alignment).
    pub fn signature(&self) -> Signature {
        let convert = |slots: &[Slot]| {
            let known = slots.iter().filter(|slot| slot.machine != Machine::X87);
            known.map(|slot| self.parameter(slot)).collect()
        };
        Signature {
            params: convert(self.arguments()),
            returns: convert(self.results()),
            call_conv: self.target().call_conv(),
        }
    }

    fn parameter(&self, slot: &Slot) -> AbiParam {
        AbiParam {
            value_type: self.value_type(slot),
            purpose: match (slot.machine, slot.content) {
                (Machine::Block(size), _) => ArgumentPurpose::StructArgument(size),
                (_, Content::Address(Operand::Result)) => ArgumentPurpose::StructReturn,
                _ => ArgumentPurpose::Normal,
            },
            extension: match slot.extension {
                Extension::None => ArgumentExtension::None,
                Extension::Sign => ArgumentExtension::Sext,
                Extension::Zero => ArgumentExtension::Uext,
            },
        }
    }

    pub(super) fn value_type(&self, slot: &Slot) -> Type {
        match slot.machine {
            Machine::Integer(size) => integer_type(size),
            Machine::Float(size) => float_type(size),
            Machine::Vector => types::I64X2,
            Machine::X87 => types::I128,
            Machine::Block(_) => self.target().pointer_type(),
        }
    }
}
