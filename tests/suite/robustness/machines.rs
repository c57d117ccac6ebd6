//! The targets and settings that the seeds are spread over.

use fortlift::cranelift_codegen::settings::{self, Configurable};
use fortlift::cranelift_module::default_libcall_names;
use fortlift::cranelift_object::{ObjectBuilder, ObjectModule};
use fortlift::table::{Entry, Runtime, Table};
use fortlift::{Codegen, Route, Target};

use super::pool::{chance, one_of};
use crate::support::Outcome;

pub const X64: &str = "x86_64-unknown-linux-gnu";
pub const WINDOWS: &str = "x86_64-pc-windows-msvc";
const ARM_WINDOWS: &str = "aarch64-pc-windows-msvc";

/// A target, and the flags of its back end.
const MACHINES: &[(&str, &[&str])] = &[
    (X64, &[]),
    (X64, &["native"]),
    (X64, &["icelake-server"]),
    (WINDOWS, &[]),
    (WINDOWS, &["native"]),
    ("x86_64-apple-darwin", &["haswell"]),
    ("aarch64-unknown-linux-gnu", &[]),
    ("aarch64-apple-darwin", &[]),
    (ARM_WINDOWS, &[]),
    ("riscv64gc-unknown-linux-gnu", &[]),
    ("riscv64gc-unknown-linux-gnu", &["has_v", "has_zvl128b", "has_zbb"]),
    ("s390x-unknown-linux-gnu", &[]),
    // These have no back end, and so get descriptors but no calls.
    ("i686-unknown-linux-gnu", &[]),
    ("powerpc64le-unknown-linux-gnu", &[]),
];

/// Settings of the user's, on which nothing may depend.
const USERS_FLAGS: &[(&str, &str)] = &[
    ("enable_verifier", "true"),
    ("enable_llvm_abi_extensions", "true"),
    ("enable_nan_canonicalization", "true"),
    ("preserve_frame_pointers", "true"),
];

pub struct Machine {
    pub module: ObjectModule,
    pub codegen: Codegen,
    pub description: String,
}

impl Machine {
    pub fn new(triple: &str, features: &[&str], flags: &[(&str, &str)]) -> Outcome<Self> {
        let parse = |triple: &str| -> Outcome<_> { Ok(Target::new(&triple.parse()?)?) };
        let target = parse(triple)?;
        let (mut backend, mut shared) = (target.isa().or(parse(X64)?.isa())?, settings::builder());
        for feature in features {
            match *feature {
                "native" if cfg!(target_arch = "x86_64") => {
                    cranelift_native::infer_native_flags(&mut backend)?;
                }
                "native" => backend.enable("haswell")?,
                _ => backend.enable(feature)?,
            }
        }
        flags.iter().try_for_each(|(name, value)| shared.set(name, value))?;
        let isa = backend.finish(settings::Flags::new(shared))?;
        Ok(Self {
            module: ObjectModule::new(ObjectBuilder::new(isa, "case", default_libcall_names())?),
            codegen: Codegen::for_target(target),
            description: format!("{triple} {features:?} {flags:?}"),
        })
    }

    pub fn of_seed(seed: u64) -> Outcome<Self> {
        let (round, place) = (seed as usize / MACHINES.len(), seed as usize % MACHINES.len());
        let (triple, features) = MACHINES[place];
        // Code that is not position-independent is a JIT's, and has the host's hooks.
        let is_pic = triple != ARM_WINDOWS && (!triple.contains("linux") || fastrand::bool());
        let flags = [
            ("opt_level", ["none", "speed"][round % 2]),
            ("is_pic", if is_pic { "true" } else { "false" }),
            one_of(USERS_FLAGS),
        ];
        let mut machine = Self::new(triple, features, &flags)?;
        machine.codegen = (machine.codegen.with_checks(fastrand::bool()))
            .with_route(one_of(&[Route::Runtime, Route::Kernel]))
            .with_wide_vectors(fastrand::bool());
        if let Some(release) = one_of(&[Some(22), Some(22), Some(22), Some(19), None]) {
            machine.codegen = machine.codegen.with_runtime(Runtime::new(release)?);
        }
        if chance(8) {
            machine.codegen = machine.codegen.with_table(changed_table()?);
        }
        Ok(machine)
    }
}

/// A table of the user's that replaces entries of the runtime by ones that are a little different.
fn changed_table() -> Outcome<Table> {
    let changes =
        [(": box", ": f64"), (": i32", ": f32"), (": bool", ": box"), ("-> i32", "-> f64")];
    let mut text = String::new();
    for entry in Runtime::new(22)?.entries().filter(|_| chance(30)) {
        let (old, new) = one_of(&changes);
        let line = entry.to_string().replacen(old, new, 1);
        if line.parse::<Entry>().is_ok() {
            text += &(line + "\n");
        }
    }
    Ok(Table::parse(&text)?)
}
