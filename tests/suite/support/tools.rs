//! Outside programs and libraries, each with the Debian package that `tests/run` installs for it.

use std::{env, ffi::OsString, path::Path, process::Command, sync::OnceLock};

use super::Outcome;

#[derive(Clone, Copy, Debug)]
pub struct Tool {
    /// A program on `PATH`, or an absolute path.
    pub path: &'static str,
    package: &'static str,
}

const fn tool(path: &'static str, package: &'static str) -> Tool {
    Tool { path, package }
}

/// The Flang that `FORTLIFT_FLANG` names, for tests of a release that Debian 12 lacks.
pub fn chosen_flang() -> Option<Tool> {
    Some(tool(env::var("FORTLIFT_FLANG").ok()?.leak(), "flang, or another FORTLIFT_FLANG"))
}

pub const GCC: Tool = tool("gcc", "gcc");
pub const CLANG: Tool = tool("clang-22", "clang-22");
pub const FLANG: Tool = tool("flang-22", "flang-22");
pub const FLANG_19: Tool = tool("flang-new-19", "flang-19");
pub const GFORTRAN: Tool = tool("gfortran", "gfortran");
pub const VALGRIND: Tool = tool("valgrind", "valgrind");
pub const OBJDUMP: Tool = tool("objdump", "binutils");
pub const GDB: Tool = tool("gdb", "gdb");
pub const PERF: Tool = tool("perf", "linux-perf");
pub const PYTHON: Tool = tool("python3", "python3");
pub const RUNTIME: Tool = tool(
    "/usr/lib/llvm-22/lib/clang/22/lib/x86_64-pc-linux-gnu/libflang_rt.runtime.a",
    "libflang-22-dev",
);
pub const CFI_HEADER: Tool =
    tool("/usr/lib/llvm-22/include/flang/ISO_Fortran_binding.h", "libflang-22-dev");
pub const RUNTIME_19: Tool = tool("/usr/lib/llvm-19/lib/libFortranRuntime.a", "libflang-19-dev");
pub const RUNTIME_AARCH64: Tool = Tool {
    path: "/var/cache/fortlift/aarch64/libflang_rt.runtime.a",
    package: "libflang-22-dev for arm64: run tests/fetch-arm64-runtime",
};
pub const LAPACK: Tool = tool("/usr/lib/x86_64-linux-gnu/liblapack.so.3", "liblapack3");

/// A machine that tests reach through a cross compiler and qemu-user.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub triple: &'static str,
    pub gcc: Tool,
    pub qemu: Tool,
}

macro_rules! machines {
    ($($name:ident: $triple:literal, $prefix:literal, $qemu:literal;)*) => {$(
        pub const $name: Machine = Machine {
            triple: $triple,
            gcc: tool(concat!($prefix, "-gcc"), concat!("gcc-", $prefix)),
            qemu: tool($qemu, "qemu-user"),
        };
    )*};
}

machines! {
    AARCH64: "aarch64-unknown-linux-gnu", "aarch64-linux-gnu", "qemu-aarch64";
    RISCV64: "riscv64gc-unknown-linux-gnu", "riscv64-linux-gnu", "qemu-riscv64";
    S390X: "s390x-unknown-linux-gnu", "s390x-linux-gnu", "qemu-s390x";
    I386: "i686-unknown-linux-gnu", "i686-linux-gnu", "qemu-i386";
    PPC64LE: "powerpc64le-unknown-linux-gnu", "powerpc64le-linux-gnu", "qemu-ppc64le";
}

impl Machine {
    /// A command that runs a program linked by this machine's `gcc`.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = self.qemu.command();
        let sysroot = Path::new("/usr").join(self.gcc.path.trim_end_matches("-gcc"));
        command.arg("-L").arg(sysroot).arg(program);
        command
    }
}

impl Tool {
    pub fn command(&self) -> Command {
        Command::new(self.program())
    }

    /// `FORTLIFT_GFORTRAN` names another gfortran to test with.
    pub fn program(&self) -> OsString {
        let chosen = env::var_os("FORTLIFT_GFORTRAN").filter(|_| self.path == GFORTRAN.path);
        chosen.unwrap_or(self.path.into())
    }

    pub fn is_installed(&self) -> bool {
        let path = env::var_os("PATH").unwrap_or_default();
        // Joining an absolute path replaces the directory.
        env::split_paths(&path).any(|directory| directory.join(self.program()).exists())
    }

    pub fn remedy(&self) -> String {
        format!("needs Debian's {}", self.package)
    }
}

/// The major release of [`GFORTRAN`], if that runs.
pub fn gfortran_release() -> Option<u32> {
    static RELEASE: OnceLock<Option<u32>> = OnceLock::new();
    *RELEASE.get_or_init(|| {
        output(GFORTRAN.command().arg("-dumpversion")).ok()?.trim().split('.').next()?.parse().ok()
    })
}

/// Runs a command and gives its standard output, or an error with all that it printed.
pub fn output(command: &mut Command) -> Outcome<String> {
    let output = command.output().map_err(|cause| format!("{command:?}: {cause}"))?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{command:?}: {}\n{stdout}{stderr}", output.status).into());
    }
    Ok(stdout)
}
