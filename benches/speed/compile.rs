//! What code generation costs, in a `JITModule` as a compiler would set it up: optimising, with the
//! verifier off.

use std::alloc::{GlobalAlloc, Layout, System};
use std::{cell::Cell, env, fs, process::Command, time::Instant};

use fortlift::cranelift_codegen::ir::{AbiParam, InstBuilder, types};
use fortlift::cranelift_codegen::isa::OwnedTargetIsa;
use fortlift::cranelift_codegen::settings::{self, Configurable};
use fortlift::cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use fortlift::cranelift_jit::{JITBuilder, JITModule};
use fortlift::cranelift_module::{Module, default_libcall_names};
use fortlift::host::FlangRuntime;
use fortlift::{Codegen, ElementType, Route, Subscript};

use crate::Outcome;
use crate::clock::{least, show, timed};
use crate::contenders::{FLANG, run};
use crate::report::Goal;

/// What each call site does.
const SOURCE: &str = "real(8) function total(a, n, m, i)\ninteger(8), value :: n, m, i\n\
    real(8) :: a(n, m)\ntotal = sum(a(1:i:2, m))\nend\n";

pub const FIRST_USE: &str = "--first-use";

thread_local!(static HELD: Cell<isize> = const { Cell::new(0) });

/// Counts the bytes that a thread holds.
struct Counting;

// SAFETY: every request goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(address, layout) }
    }

    unsafe fn realloc(&self, address: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        HELD.set(HELD.get() + size as isize - layout.size() as isize);
        // SAFETY: as the caller promises.
        unsafe { System.realloc(address, layout, size) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Workbench {
    module: JITModule,
    codegen: Codegen,
    context: fortlift::cranelift_codegen::Context,
    scratch: FunctionBuilderContext,
}

impl Workbench {
    fn new(isa: &OwnedTargetIsa, runtime: &FlangRuntime, route: Route) -> Outcome<Self> {
        let mut builder = JITBuilder::with_isa(isa.clone(), default_libcall_names());
        runtime.install(&mut builder);
        let (module, codegen) = (JITModule::new(builder), Codegen::new(&**isa)?);
        let (codegen, context) =
            (codegen.with_runtime(runtime).with_route(route), module.make_context());
        Ok(Self { module, codegen, context, scratch: FunctionBuilderContext::new() })
    }

    /// Builds a function of that many call sites, and gives the time that the library took.
    fn emit(&mut self, sites: u32) -> Outcome<f64> {
        self.module.clear_context(&mut self.context);
        self.context.func.signature.params.extend([AbiParam::new(types::I64); 4]);
        self.context.func.signature.returns.push(AbiParam::new(types::F64));
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut self.scratch);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        let [base, n, m, i] = builder.block_params(entry).try_into()?;
        // Reading the processor's clock is a system call, too slow for one call site.
        let start = Instant::now();
        let mut f = self.codegen.emitter(&mut self.module, &mut builder);
        let mut total = None;
        for line in 0..sites {
            let a = f.at("total.f90", line).embox(base, ElementType::REAL8, [n, m])?;
            let part = f.section(&a, [Subscript::triplet(1, i, 2), Subscript::index(m)])?;
            total = Some(f.sum(&part).emit()?.value());
        }
        let time = start.elapsed().as_nanos() as f64;
        builder.ins().return_(total.as_slice());
        builder.seal_all_blocks();
        builder.finalize(self.module.target_config());
        Ok(time)
    }

    fn compile(&mut self) -> Outcome<f64> {
        let id = self.module.declare_anonymous_function(&self.context.func.signature)?;
        let start = Instant::now();
        self.module.define_function(id, &mut self.context)?;
        Ok(start.elapsed().as_nanos() as f64)
    }

    fn free(self) {
        // SAFETY: none of its code is running.
        unsafe { self.module.free_memory() }
    }
}

/// In a process of its own.
pub fn print_first_use() -> Outcome {
    let (time, entry) = timed(|| fortlift::table::Runtime::new(22)?.entry("SumReal8"));
    entry?;
    println!("{time}");
    Ok(())
}

pub fn goals(runtime: &FlangRuntime) -> Outcome<Vec<Goal>> {
    let mut flags = settings::builder();
    flags.set("opt_level", "speed")?;
    flags.set("enable_verifier", "false")?;
    let isa = cranelift_native::builder()?.finish(settings::Flags::new(flags))?;
    let new = |route| Workbench::new(&isa, runtime, route);

    let mut bench = new(Route::Runtime)?;
    // In turn, as a compiler would do them, so that each meets the caches as the other left them.
    let mut ours = f64::INFINITY;
    let theirs = least(5000, || {
        ours = ours.min(bench.emit(1)?);
        bench.compile()
    })?;
    let mut goals = vec![Goal::at_most(
        "Emitting embox, section and a runtime call, as a share of Cranelift's time to compile them",
        (100.0 * ours / theirs, 15.0),
        |share| format!("{share:.0}%"),
    )
    .noting(format!("{} of {}", show(ours), show(theirs)))];

    for (route, what, limit, level) in [
        (Route::Runtime, "a runtime call", 1e5, "-O0"),
        (Route::Kernel, "a vector kernel", 1e6, "-O3"),
    ] {
        let (mut emit, mut compile) = (f64::INFINITY, f64::INFINITY);
        let time = least(2000, || {
            let (time, bench) = timed(|| -> Outcome<_> {
                let mut bench = new(route)?;
                (emit, compile) = (emit.min(bench.emit(1)?), compile.min(bench.compile()?));
                bench.module.finalize_definitions()?;
                Ok(bench)
            });
            bench?.free();
            Ok(time)
        })?;
        let goal = Goal::at_most(
            &format!("Empty module to callable function: {what}"),
            (time, limit),
            show,
        );
        let (emit, compile, flang) = (show(emit), show(compile), show(flang_time(level)?));
        let parts = format!("emitting {emit}, `define_function` {compile}");
        goals.push(goal.noting(format!("{parts}; `flang {level} -c` takes {flang}")));
    }

    let first_use =
        least(5, || Ok(run(Command::new(env::current_exe()?).arg(FIRST_USE))?.trim().parse()?))?;
    goals.push(Goal::at_most("First use of the table", (first_use, 1e6), show));

    for (route, what) in [(Route::Runtime, "runtime calls"), (Route::Kernel, "kernel calls")] {
        for (apart, place) in [(false, "in one function"), (true, "across a module")] {
            // Ten small jobs against one large, so that noise has as long to strike either.
            let mut rounds = Vec::new();
            for _ in 0..7 {
                let small = (0..10).map(|_| cost_of_sites(new(route)?, 1000, apart));
                let small = small.collect::<Outcome<Vec<_>>>()?;
                let large = cost_of_sites(new(route)?, 10_000, apart)?;
                let mean =
                    |measure: usize| small.iter().map(|cost| cost[measure]).sum::<f64>() / 10.0;
                rounds.push([0, 1].map(|measure| large[measure] / mean(measure)));
            }
            let [time, memory] = [0, 1].map(|measure| {
                rounds.sort_by(|a, b| a[measure].total_cmp(&b[measure]));
                rounds[rounds.len() / 2][measure]
            });
            let name = format!("10,000 {what} against 1,000, {place}: growth of time and memory");
            let goal =
                Goal::at_most(&name, (time.max(memory), 11.0), |growth| format!("{growth:.1}×"));
            goals.push(goal.noting(format!("time {time:.1}×, memory {memory:.1}×")));
        }
    }
    Ok(goals)
}

/// The time to emit them, and the memory of their IR and of all that stays behind. The IR is
/// measured by a copy, which lacks the spare room of Cranelift's doubling vectors.
fn cost_of_sites(mut bench: Workbench, sites: u32, apart: bool) -> Outcome<[f64; 2]> {
    let (functions, each) = if apart { (sites, 1) } else { (1, sites) };
    // The first call site also compiles the kernel, which would hide the growth.
    bench.emit(1)?;
    let (before, mut bytes) = (HELD.get(), 0);
    for _ in 0..functions {
        bench.emit(each)?;
        let (held, copy) = (HELD.get(), bench.context.func.clone());
        bytes += HELD.get() - held;
        drop(copy);
    }
    let (time, emitted) = timed(|| (0..functions).try_for_each(|_| bench.emit(each).map(drop)));
    (bench.context, bench.scratch) = (bench.module.make_context(), FunctionBuilderContext::new());
    bytes += HELD.get() - before;
    bench.free();
    emitted.map(|()| [time, bytes as f64])
}

/// By the wall clock.
fn flang_time(level: &str) -> Outcome<f64> {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("total.f90"), SOURCE)?;
    least(3, || {
        let start = Instant::now();
        run(Command::new(FLANG).current_dir(directory.path()).args([level, "-c", "total.f90"]))?;
        Ok(start.elapsed().as_nanos() as f64)
    })
}
