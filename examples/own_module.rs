//! fortlift inside a JIT of your own: your module, your builder, your signature.

use fortlift::cranelift_codegen::ir::{AbiParam, InstBuilder, types};
use fortlift::cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use fortlift::cranelift_jit::{JITBuilder, JITModule};
use fortlift::cranelift_module::{Linkage, Module, default_libcall_names};
use fortlift::host::FlangRuntime;
use fortlift::{Codegen, ElementType, Subscript};

/// Compiles `sum(a(n:1:-2))`, and runs it.
pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runtime = FlangRuntime::discover()?;
    let mut jit_builder = JITBuilder::new(default_libcall_names())?;
    runtime.install(&mut jit_builder);
    let mut module = JITModule::new(jit_builder);
    let codegen = Codegen::new(module.isa())?.with_runtime(&runtime);

    let (mut context, mut scratch) = (module.make_context(), FunctionBuilderContext::new());
    context.func.signature.params = vec![AbiParam::new(types::I64); 2];
    context.func.signature.returns = vec![AbiParam::new(types::F64)];
    let id = module.declare_function("total", Linkage::Export, &context.func.signature)?;
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let (base, n) = (builder.block_params(entry)[0], builder.block_params(entry)[1]);

    // The emitter borrows the builder for these four lines only.
    let mut f = codegen.emitter(&mut module, &mut builder);
    let a = f.embox(base, ElementType::REAL8, [n])?;
    let alternate = f.section(&a, [Subscript::triplet(n, 1, -2)])?;
    let total = f.sum(&alternate).emit()?;

    builder.ins().return_(&[total.value()]);
    builder.seal_all_blocks();
    builder.finalize(module.target_config());
    module.define_function(id, &mut context)?;
    module.finalize_definitions()?;

    let numbers = [1.0, 20.0, 300.0, 4000.0, 50000.0];
    // SAFETY: this is the signature built above, and the function reads `n` numbers.
    let sum = unsafe {
        let total: extern "C" fn(*const f64, usize) -> f64 =
            std::mem::transmute(module.get_finalized_function(id));
        total(numbers.as_ptr(), numbers.len())
    };
    println!("sum(a(5:1:-2)) = {sum}");
    Ok(())
}
