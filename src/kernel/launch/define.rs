//! A kernel's function, which a module has once, from the back end that suits its machine.

use std::hash::{DefaultHasher, Hash, Hasher};

use cranelift_module::{FuncId, Linkage};
use target_lexicon::Architecture;

use crate::clif::symbols::{find_function, is_position_independent};
use crate::clif::{Emitter, define::helper, heap::temporary_functions};
use crate::error::Result;
use crate::kernel::clif::{Cranelift, Frame};
use crate::kernel::emit::{self, machine::Machine};
use crate::kernel::{convention::Convention, ir::Kernel, schedule::Vectors, x64};

/// What the module's processor can do, within the user's settings.
#[derive(Clone, Copy)]
pub struct Level {
    pub vectors: Vectors,
    /// Whether it multiplies and adds with one rounding.
    pub has_fma: bool,
}

impl Level {
    pub fn of(f: &Emitter) -> Self {
        let isa = f.module.isa();
        let flags = isa.isa_flags();
        let has =
            |name: &str| flags.iter().any(|flag| flag.name == name && flag.as_bool() == Some(true));
        let (widest, has_fma) = match isa.triple().architecture {
            Architecture::X86_64 if has("has_fma") && has("has_avx2") => {
                // Every processor that has these two has the parts F and BW as well.
                let has_avx512 = has("has_avx512dq") && has("has_avx512vl");
                (if has_avx512 { Vectors::Avx512 } else { Vectors::Avx2 }, isa.has_native_fma())
            }
            Architecture::Riscv64(_) => (Vectors::None, true),
            _ => (Vectors::Narrow, isa.has_native_fma()),
        };
        let most = widest.bytes().min(f.codegen.vector_bits as usize / 8);
        let mut all = [Vectors::Avx512, Vectors::Avx2, Vectors::Narrow].into_iter();
        Self { vectors: all.find(|it| it.bytes() <= most).unwrap_or(Vectors::None), has_fma }
    }
}

/// `stem` is for people who read a profile.
pub fn function(
    f: &mut Emitter,
    stem: &str,
    kernel: &Kernel,
    convention: &Convention,
) -> Result<FuncId> {
    let mut vectors = Level::of(f).vectors;
    if vectors.is_wide() && !x64::takes(kernel) {
        vectors = Vectors::Narrow;
    }
    let mut hasher = DefaultHasher::new();
    (kernel, vectors, convention.uses_block).hash(&mut hasher);
    let [high, low] = [0, 1].map(|round| {
        hasher.write_u8(round);
        hasher.finish()
    });
    let (name, calls) = (
        format!("fortlift.{stem}.{high:016x}{low:016x}"),
        Calls { heap: kernel.may_overlap, lanes: kernel.calls() },
    );
    generated(f, &name, convention, vectors, calls, &|machine| {
        emit::function(machine, kernel, vectors)
    })
}

/// What a function calls: `malloc` and `free`, and lane functions.
#[derive(Clone, Copy, Default)]
pub struct Calls {
    heap: bool,
    lanes: bool,
}

/// The function of that name, defined by `body` if the module lacks it.
pub fn generated(
    f: &mut Emitter,
    name: &str,
    convention: &Convention,
    vectors: Vectors,
    calls: Calls,
    body: &dyn Fn(&mut dyn Machine),
) -> Result<FuncId> {
    let signature = convention.signature(f.target());
    if !vectors.is_wide() {
        return helper(f, name, &signature, |f, parameters| {
            Cranelift::run(f, Frame::Function(parameters, convention), |machine| body(machine))
                .map(|()| Vec::new())
        });
    }
    if let Some(id) = find_function(f, name) {
        return Ok(id);
    }
    let functions = calls.heap.then(|| temporary_functions(f)).transpose()?;
    let heap = functions.map(|functions| x64::Heap {
        functions,
        is_position_independent: is_position_independent(f),
    });
    let assembled = x64::compile(vectors, convention, heap.as_ref(), calls.lanes, body);
    let id = f.module.declare_function(name, Linkage::Local, &signature)?;
    f.module.define_function_bytes(id, x64::ALIGNMENT, &assembled.code, &assembled.relocations)?;
    Ok(id)
}
