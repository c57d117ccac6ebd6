//! A target's Cranelift types, calling convention and back end.

use cranelift_codegen::ir::{Type, types};
use cranelift_codegen::isa::{self, CallConv};

use crate::error::{Result, ensure, error};
use crate::target::{Abi, Target};

impl Target {
    /// The type of pointers, and of every [`Index`](crate::Index) that the library computes.
    pub fn pointer_type(&self) -> Type {
        integer_type(self.pointer_bytes())
    }

    /// Cranelift's back end for this target. Other machines than the host need the `cross` feature.
    pub fn isa(&self) -> Result<isa::Builder> {
        self.require_backend()?;
        isa::lookup(self.triple().clone()).map_err(|cause| {
            error!(
                NoBackend,
                "this build has no back end for {self}; turn on fortlift's `cross` feature"
            )
            .caused_by(cause)
        })
    }

    pub(crate) fn require_backend(&self) -> Result<()> {
        ensure!(
            !matches!(self.abi(), Abi::I386 | Abi::Ppc64le),
            NoBackend,
            "Cranelift has no back end for {self}: there are plans and signatures for it, but no machine code"
        );
        Ok(())
    }

    pub(crate) fn call_conv(&self) -> CallConv {
        match self.abi() {
            Abi::X64Windows => CallConv::WindowsFastcall,
            Abi::Arm64Apple => CallConv::AppleAarch64,
            _ => CallConv::SystemV,
        }
    }
}

/// The narrowest integer type of at least this many bytes, up to 16.
pub(crate) fn integer_type(bytes: u32) -> Type {
    match bytes {
        ..=1 => types::I8,
        2 => types::I16,
        3..=4 => types::I32,
        5..=8 => types::I64,
        _ => types::I128,
    }
}

pub(crate) fn float_type(bytes: u32) -> Type {
    match bytes {
        ..=2 => types::F16,
        3..=4 => types::F32,
        5..=8 => types::F64,
        _ => types::F128,
    }
}
