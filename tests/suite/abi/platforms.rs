//! Each ABI, the machine that runs it here, and the compilers that judge it.

use std::process::Command;

use fortlift::Target;
use fortlift::abi::{CType, CallPlan, Content, Convention, Float, Location, Operand, Prototype};

use super::signatures::{holds, is_made_of, mentions};
use crate::support::{self, CLANG, FLANG, GCC, Machine, Outcome, Tool};

#[derive(Clone, Copy, PartialEq)]
pub enum Compiler {
    Gcc,
    Clang,
    Flang,
}

impl Compiler {
    pub fn name(self) -> &'static str {
        ["gcc", "clang", "flang"][self as usize]
    }
}

pub struct Platform {
    pub name: &'static str,
    triple: &'static str,
    /// `None` for the host, where our side is a JIT's.
    pub machine: Option<Machine>,
    /// LLVM compiles for Apple's and Windows' conventions into an ELF file if the triple says so.
    llvm_triple: &'static str,
    pub c_compilers: &'static [Compiler],
    c_options: &'static [&'static str],
    /// Whether a compiler lacks a type in the prototype, or departs from the one that we follow.
    /// `docs/targets.md` lists these.
    excuses: fn(Compiler, &Prototype) -> bool,
}

const fn linux(name: &'static str, machine: Machine) -> Platform {
    Platform {
        name,
        triple: machine.triple,
        machine: Some(machine),
        llvm_triple: machine.triple,
        ..X64
    }
}

const X64: Platform = Platform {
    name: "x64_system_v",
    triple: "x86_64-unknown-linux-gnu",
    machine: None,
    llvm_triple: "x86_64-unknown-linux-gnu",
    c_compilers: &[Compiler::Gcc, Compiler::Clang],
    c_options: &["-DABI="],
    excuses: |_, _| false,
};

fn has_f16(prototype: &Prototype) -> bool {
    mentions(prototype, &|ty| is_made_of(ty, Float::F16))
}

fn gcc_lacks_f16(compiler: Compiler, prototype: &Prototype) -> bool {
    compiler == Compiler::Gcc && has_f16(prototype)
}

fn has(ty: &CType, float: Float) -> bool {
    holds(ty, &|ty| is_made_of(ty, float))
}

fn mixes_wide_floats(prototype: &Prototype) -> bool {
    mentions(prototype, &|ty| has(ty, Float::F128) && has(ty, Float::LongDouble))
}

/// Whether ppc64le has half of a `long double` in f13, and the other half in a general register.
fn splits_a_double_double(prototype: &Prototype) -> bool {
    let target = support::PPC64LE.triple.parse();
    let plan = target.and_then(|target| CallPlan::new(&target, Convention::C, prototype));
    plan.is_ok_and(|plan| {
        plan.arguments().windows(2).any(|pair| {
            match (pair[0].location, pair[1].location, pair[1].content) {
                (
                    Location::Register("f13"),
                    Location::Register(_),
                    Content::Piece { of: Operand::Argument(position), offset, .. },
                ) => offset % 16 == 8 && has(&prototype.parameters()[position], Float::LongDouble),
                _ => false,
            }
        })
    })
}

pub static PLATFORMS: [Platform; 9] = [
    X64,
    Platform {
        name: "x64_windows",
        triple: "x86_64-pc-windows-gnu",
        llvm_triple: "x86_64-pc-windows-gnu-elf",
        c_options: &["-DABI=__attribute__((ms_abi))"],
        excuses: |compiler, prototype| {
            let half = CType::Float(Float::F16);
            compiler == Compiler::Gcc
                && (prototype.parameters().contains(&half)
                    || matches!(prototype.result(), Some(CType::Float(Float::F16 | Float::F128))))
        },
        ..X64
    },
    linux("aapcs64", support::AARCH64),
    Platform {
        triple: "aarch64-apple-darwin",
        llvm_triple: "arm64-apple-macosx-elf",
        c_compilers: &[Compiler::Clang],
        ..linux("arm64_apple", support::AARCH64)
    },
    Platform {
        triple: "aarch64-pc-windows-msvc",
        llvm_triple: "aarch64-pc-windows-gnu-elf",
        c_compilers: &[Compiler::Clang],
        ..linux("arm64_windows", support::AARCH64)
    },
    Platform {
        llvm_triple: "riscv64-linux-gnu",
        excuses: gcc_lacks_f16,
        ..linux("riscv64", support::RISCV64)
    },
    Platform { excuses: gcc_lacks_f16, ..linux("s390x", support::S390X) },
    Platform {
        c_options: &["-DABI=", "-msse2"],
        excuses: |compiler, prototype| {
            let inside = |ty: &CType| {
                *ty != CType::Float(Float::F128) && holds(ty, &|ty| is_made_of(ty, Float::F128))
            };
            compiler == Compiler::Clang && prototype.parameters().iter().any(inside)
        },
        ..linux("i386", support::I386)
    },
    Platform {
        c_options: &["-DABI=", "-mfloat128"],
        excuses: |compiler, prototype| match compiler {
            Compiler::Gcc => splits_a_double_double(prototype),
            Compiler::Clang => mixes_wide_floats(prototype),
            Compiler::Flang => false,
        },
        ..linux("ppc64le", support::PPC64LE)
    },
];

impl Platform {
    pub fn target(&self) -> Outcome<Target> {
        Ok(self.triple.parse()?)
    }

    pub fn is_judged_by(&self, compiler: Compiler, prototype: &Prototype) -> bool {
        !(self.excuses)(compiler, prototype)
    }

    /// What a test needs besides its compilers: a linker, and a way to run the program.
    pub fn tools(&self, compiler: Tool) -> Vec<Tool> {
        self.machine
            .map_or(vec![compiler, GCC], |machine| vec![compiler, machine.gcc, machine.qemu])
    }

    pub fn command(&self, compiler: Compiler) -> Command {
        let gcc = self.machine.map_or(GCC, |machine| machine.gcc);
        let mut command = [gcc, CLANG, FLANG][compiler as usize].command();
        command.arg("-w");
        if compiler != Compiler::Gcc {
            command.arg(format!("--target={}", self.llvm_triple));
        }
        if compiler == Compiler::Gcc || !self.triple.contains("windows") {
            command.arg("-fPIC");
        }
        if compiler != Compiler::Flang {
            command
                .args(self.c_options)
                .args(["-fno-stack-protector", "-fno-asynchronous-unwind-tables"]);
        }
        command
    }
}
