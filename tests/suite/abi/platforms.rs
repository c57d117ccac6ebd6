//! Each ABI, the machine that runs it here, and the compilers that judge it.

use std::process::Command;

use fortlift::Target;
use fortlift::abi::CallPlan;

use super::departures::{self, Excused};
use super::fortran;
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
    departures: fn(Compiler, &CallPlan) -> Excused,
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
    departures: departures::x64_system_v,
};

pub static PLATFORMS: [Platform; 9] = [
    X64,
    Platform {
        name: "x64_windows",
        triple: "x86_64-pc-windows-gnu",
        llvm_triple: "x86_64-pc-windows-gnu-elf",
        c_options: &["-DABI=__attribute__((ms_abi))", "-DMS_ABI"],
        departures: departures::x64_windows,
        ..X64
    },
    Platform { departures: departures::aapcs64, ..linux("aapcs64", support::AARCH64) },
    Platform {
        triple: "aarch64-apple-darwin",
        llvm_triple: "arm64-apple-macosx-elf",
        c_compilers: &[Compiler::Clang],
        departures: departures::arm64_apple,
        ..linux("arm64_apple", support::AARCH64)
    },
    Platform {
        triple: "aarch64-pc-windows-msvc",
        llvm_triple: "aarch64-pc-windows-gnu-elf",
        c_compilers: &[Compiler::Clang],
        departures: departures::arm64_windows,
        ..linux("arm64_windows", support::AARCH64)
    },
    Platform {
        llvm_triple: "riscv64-linux-gnu",
        departures: departures::gcc_lacks_f16,
        ..linux("riscv64", support::RISCV64)
    },
    Platform { departures: departures::gcc_lacks_f16, ..linux("s390x", support::S390X) },
    Platform {
        c_options: &["-DABI=", "-msse2"],
        departures: departures::i386,
        ..linux("i386", support::I386)
    },
    Platform {
        c_options: &["-DABI=", "-mfloat128"],
        departures: departures::ppc64le,
        ..linux("ppc64le", support::PPC64LE)
    },
];

impl Platform {
    pub fn target(&self) -> Outcome<Target> {
        Ok(self.triple.parse()?)
    }

    pub fn excused(&self, compiler: Compiler, plan: &CallPlan) -> Excused {
        match compiler {
            Compiler::Flang => Excused { caller: !fortran::can_call(plan), callee: false },
            _ => (self.departures)(compiler, plan),
        }
    }

    /// Whether the compiler has a caller or a callee for the plan.
    pub fn is_judged_by(&self, compiler: Compiler, plan: &CallPlan) -> bool {
        let Excused { caller, callee } = self.excused(compiler, plan);
        !(caller && callee)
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
