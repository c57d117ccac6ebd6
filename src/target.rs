//! From a triple to its ABI and data model.

use std::{fmt, str::FromStr};

use target_lexicon::{
    Aarch64Architecture, Architecture, Environment, OperatingSystem, Riscv64Architecture, Triple,
    Vendor,
};

use crate::error::{Error, Result, error};
use crate::types::Float;

/// A C ABI that has a classifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Abi {
    /// x86-64 System V: Linux, the BSDs and macOS.
    X64SystemV,
    /// Windows x64.
    X64Windows,
    /// AArch64 by the AAPCS64.
    Aapcs64,
    /// AArch64 on Apple's platforms.
    Arm64Apple,
    /// AArch64 on Windows.
    Arm64Windows,
    /// RISC-V LP64D.
    Riscv64,
    /// s390x ELF.
    S390x,
    /// i386 System V. Cranelift has no back end for it.
    I386,
    /// Little-endian 64-bit PowerPC, ELFv2. Cranelift has no back end for it.
    Ppc64le,
}

/// A machine and operating system that calls and descriptors are laid out for.
///
/// ```
/// use fortlift::{Abi, Target};
///
/// let target: Target = "s390x-unknown-linux-gnu".parse()?;
/// assert_eq!(target.abi(), Abi::S390x);
/// assert!(target.is_big_endian());
/// # Ok::<(), fortlift::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    triple: Triple,
    abi: Abi,
}

impl Target {
    /// The target that a triple names.
    pub fn new(triple: &Triple) -> Result<Self> {
        let windows = triple.operating_system == OperatingSystem::Windows;
        let apple = triple.vendor == Vendor::Apple || triple.operating_system.is_like_darwin();
        let linux = triple.operating_system == OperatingSystem::Linux;
        // Each of these would pass for one of the ABIs below, and is not.
        let other =
            matches!(
                triple.environment,
                Environment::Gnux32 | Environment::GnuIlp32 | Environment::Softfloat
            ) || matches!(triple.operating_system, OperatingSystem::Cygwin | OperatingSystem::Uefi)
                || triple.architecture == Architecture::Riscv64(Riscv64Architecture::Riscv64imac);
        let abi = match triple.architecture {
            _ if other => None,
            Architecture::X86_64 | Architecture::X86_64h if windows => Some(Abi::X64Windows),
            Architecture::X86_64 | Architecture::X86_64h => Some(Abi::X64SystemV),
            Architecture::Aarch64(Aarch64Architecture::Aarch64) => Some(match (apple, windows) {
                (true, _) => Abi::Arm64Apple,
                (_, true) => Abi::Arm64Windows,
                _ => Abi::Aapcs64,
            }),
            Architecture::Riscv64(_) if linux => Some(Abi::Riscv64),
            Architecture::S390x if linux => Some(Abi::S390x),
            Architecture::X86_32(_) if linux => Some(Abi::I386),
            Architecture::Powerpc64le if linux => Some(Abi::Ppc64le),
            _ => None,
        };
        abi.map(|abi| Self { triple: triple.clone(), abi }).ok_or_else(|| {
            error!(
                UnsupportedTarget,
                "no ABI classifier for {triple}; there are classifiers for x86_64 and aarch64, \
                 and for riscv64, s390x, i686 and powerpc64le on Linux"
            )
        })
    }

    /// The target that this program runs on.
    pub fn host() -> Result<Self> {
        Self::new(&Triple::host())
    }

    /// The triple.
    pub fn triple(&self) -> &Triple {
        &self.triple
    }

    /// The C ABI.
    pub fn abi(&self) -> Abi {
        self.abi
    }

    /// The size of a pointer, and of each number in a descriptor.
    pub fn pointer_bytes(&self) -> u32 {
        if self.abi == Abi::I386 { 4 } else { 8 }
    }

    /// Whether the most significant byte comes first.
    pub fn is_big_endian(&self) -> bool {
        self.abi == Abi::S390x
    }

    pub(crate) fn is_windows(&self) -> bool {
        matches!(self.abi, Abi::X64Windows | Abi::Arm64Windows)
    }

    /// The format that a floating type has here: `long double` becomes one of the others.
    pub(crate) fn float_format(&self, float: Float) -> Result<Float> {
        let x86 = matches!(self.abi, Abi::X64SystemV | Abi::X64Windows | Abi::I386);
        match (float, self.abi) {
            (Float::LongDouble, _) => Ok(self.long_double()),
            (Float::F80, _) if !x86 => Err(self.lacks("the x87 type f80, REAL(10)")),
            (Float::DoubleDouble, abi) if abi != Abi::Ppc64le => Err(self.lacks("double-double")),
            _ => Ok(float),
        }
    }

    fn long_double(&self) -> Float {
        use Environment::{Android, Gnu, GnuLlvm, Musl, Ohos};
        match (self.abi, self.triple.environment) {
            (Abi::X64SystemV, Android | Ohos) => Float::F128,
            (Abi::I386, Android) | (Abi::Ppc64le, Musl) => Float::F64,
            (Abi::X64SystemV | Abi::I386, _) | (Abi::X64Windows, Gnu | GnuLlvm) => Float::F80,
            (Abi::X64Windows | Abi::Arm64Apple | Abi::Arm64Windows, _) => Float::F64,
            (Abi::Ppc64le, _) => Float::DoubleDouble,
            (Abi::Aapcs64 | Abi::Riscv64 | Abi::S390x, _) => Float::F128,
        }
    }

    pub(crate) fn lacks(&self, what: impl fmt::Display) -> Error {
        error!(UnsupportedType, "{self} does not have {what}")
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let triple = text.parse().map_err(|cause| {
            error!(UnsupportedTarget, "`{text}` is not a target triple: {cause}")
        })?;
        Self::new(&triple)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.triple.fmt(f)
    }
}
