//! Every integration test, in one binary: Cranelift is slow to link.

#[macro_use]
mod support;

mod abi;
mod allocation;
mod arithmetic;
mod cli;
mod descriptors;
mod embedding;
mod from_rust;
mod host;
mod intrinsics;
mod kernels;
mod language;
mod procedures;
mod programs;
mod release;
mod robustness;
mod survival;
mod table;

fn main() -> std::process::ExitCode {
    support::run(&[
        abi::register,
        allocation::register,
        arithmetic::register,
        cli::register,
        descriptors::register,
        embedding::register,
        from_rust::register,
        host::register,
        intrinsics::register,
        kernels::register,
        language::register,
        procedures::register,
        programs::register,
        release::register,
        robustness::register,
        survival::register,
        table::register,
    ])
}
