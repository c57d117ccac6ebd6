//! Flags, relocations and frames on which Cranelift would panic, or write out of bounds.

use fortlift::abi::{CType, Prototype, StructType};
use fortlift::cranelift_codegen::binemit::Reloc;
use fortlift::cranelift_codegen::ir::{
    FuncRef, InstBuilder, StackSlotData, StackSlotKind, types::I64,
};
use fortlift::cranelift_codegen::settings::{self, SettingKind};
use fortlift::cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use fortlift::cranelift_module::{
    DataDescription, FuncId, Linkage, Module, ModuleReloc, ModuleRelocTarget,
};
use fortlift::host::{Jit, Object};
use fortlift::procedure::{Compiler, Interface, Type};
use fortlift::table::Table;
use fortlift::{CValue, Codegen, ElementType, Emitter, ErrorKind, Expression, Target};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    tests!(suite, []:
        each_flag_works_or_is_refused_in_a_jit,
        each_flag_works_or_is_refused_in_an_object,
        a_bad_definition_is_refused,
        a_relocation_out_of_reach_is_an_error,
        a_huge_frame_is_refused,
        the_emitter_makes_no_huge_frame,
        an_endless_prototype_has_no_plan,
    );
}

type Change<'a> = &'a dyn Fn(&mut DataDescription);
type Operation<'a> = &'a dyn Fn(&mut Emitter) -> fortlift::Result<()>;

const X64: &str = "x86_64-unknown-linux-gnu";
const TRIPLES: [&str; 8] = [
    X64,
    "x86_64-pc-windows-msvc",
    "x86_64-apple-darwin",
    "aarch64-unknown-linux-gnu",
    "aarch64-apple-darwin",
    "aarch64-pc-windows-msvc",
    "riscv64gc-unknown-linux-gnu",
    "s390x-unknown-linux-gnu",
];

/// Each setting of Cranelift and of a back end, with each value, or for a number a spread of them.
fn flags(target: &Target) -> Outcome<Vec<(&'static str, &'static str)>> {
    let all: Vec<_> = settings::builder().iter().chain(target.isa()?.iter()).collect();
    let values = |setting: &settings::Setting| match setting.kind {
        SettingKind::Enum => setting.values.unwrap_or_default(),
        SettingKind::Num => &["0", "1", "6", "12", "16", "31", "40", "255"],
        SettingKind::Bool => &["true", "false"],
        SettingKind::Preset => &["true"],
    };
    Ok(all.iter().flat_map(|it| values(it).iter().map(|value| (it.name, *value))).collect())
}

fn prototype() -> Prototype {
    Prototype::new([CType::Pointer, CType::I64]).returning(CType::F64)
}

/// `floor(sum(sqrt(a)))`, with a frame that is probed, a report, and a call of the C library.
fn body(f: &mut Emitter, arguments: &[CValue]) -> fortlift::Result<Option<CValue>> {
    let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 100_000, 4);
    f.builder().create_sized_stack_slot(slot);
    let a = f.embox(arguments[0].scalar()?, ElementType::REAL8, [arguments[1].scalar()?])?;
    f.assign_elements(&a, &Expression::from(&a).sqrt())?;
    let total = CValue::from(f.sum(&a).emit()?.value()).scalar()?;
    Ok(Some(f.ins().floor(total).into()))
}

fn each_flag_works_or_is_refused_in_a_jit() -> Outcome {
    let mut refused = Vec::new();
    for flag in flags(&Target::host()?)? {
        let compiled = Jit::with_flags(&[flag]).and_then(|jit| {
            let mut jit = jit.configure(|codegen| codegen.with_checks(true));
            let id = jit.define("total", &prototype(), body)?;
            jit.function::<fn(*mut f64, i64) -> f64>(id)
        });
        match compiled {
            Err(_) => refused.push(flag),
            Ok(total) => {
                // SAFETY: the function reads and writes three numbers.
                let total = unsafe { total.call([1.0, 4.0, 10.0].as_mut_ptr(), 3) };
                assert_eq!(total, 6.0, "{flag:?}");
            }
        }
    }
    assert!(refused.contains(&("log2_min_function_alignment", "40")));
    #[cfg(target_arch = "x86_64")]
    assert_eq!(refused.contains(&("x86-64-v4", "true")), !is_x86_feature_detected!("avx512vl"));
    assert!(!refused.contains(&("log2_min_function_alignment", "6")));
    Ok(())
}

fn each_flag_works_or_is_refused_in_an_object() -> Outcome {
    let mut panicked = Vec::new();
    for triple in TRIPLES {
        let (target, mut written) = (triple.parse()?, 0);
        for flag in flags(&target)? {
            let outcome = std::panic::catch_unwind(|| {
                let mut object = Object::with_flags(&target, &[flag]).ok()?;
                object = object.configure(|codegen| codegen.with_checks(true));
                object.define("total", &prototype(), body).ok()?;
                object.finish().ok()
            });
            written += usize::from(matches!(outcome, Ok(Some(_))));
            panicked.extend(outcome.is_err().then_some((triple, flag)));
        }
        assert!(written > 60, "only {written} objects for {triple}");
    }
    assert_eq!(panicked, []);
    Ok(())
}

/// Runs a test on the module of a JIT, and on that of an object for each target.
fn on_each_module(test: impl Fn(&mut dyn Module) -> Outcome) -> Outcome {
    test(Jit::new()?.module())?;
    TRIPLES.iter().try_for_each(|triple| test(Object::new(&triple.parse()?)?.module()))
}

fn relocation(kind: Reloc, offset: u32, name: ModuleRelocTarget, addend: i64) -> ModuleReloc {
    ModuleReloc { kind, offset, name, addend }
}

fn a_bad_definition_is_refused() -> Outcome {
    on_each_module(|module| {
        let id = module.declare_data("table", Linkage::Local, true, false)?;
        let function = module.declare_function("code", Linkage::Local, &module.make_signature())?;
        let mut good = DataDescription::new();
        good.define([0; 16].into());
        let own = module.declare_data_in_data(id, &mut good);
        let code = module.declare_func_in_data(function, &mut good);
        let foreign = good.import_global_value(ModuleRelocTarget::user(1, 99));
        let changes: [(Change, _); _] = [
            (&|data| data.write_data_addr(9, own, 0), "beyond its 16 bytes"),
            (&|data| data.write_data_addr(1_000_000_000, own, 0), "beyond"),
            (&|data| data.write_function_addr(u32::MAX, code), "beyond"),
            (&|data| data.write_function_addr(0, FuncRef::from_u32(5)), "not declared"),
            (&|data| data.write_data_addr(0, foreign, 0), "this module lacks"),
            (&|data| data.align = Some(3), "alignment"),
            (&|data| data.align = Some(1 << 40), "alignment"),
        ];
        for (change, part) in changes {
            let mut data = good.clone();
            change(&mut data);
            let error = module.define_data(id, &data).unwrap_err().to_string();
            assert!(error.contains(part), "{error}");
        }
        good.write_data_addr(8, own, 0);
        module.define_data(id, &good)?;

        let undefined = module.declare_anonymous_function(&module.make_signature())?;
        for (kind, offset, name, part) in [
            (Reloc::Abs8, 9, id.into(), "beyond"),
            (Reloc::Abs4, u32::MAX, id.into(), "beyond"),
            (Reloc::PulleyPcRel, 0, id.into(), "does not exist"),
            (Reloc::Abs8, 0, ModuleRelocTarget::user(7, 0), "this module lacks"),
            (Reloc::Abs8, 0, ModuleRelocTarget::FunctionOffset(undefined, 0), "this module lacks"),
        ] {
            let relocations = [relocation(kind, offset, name, 0)];
            let error = module.define_function_bytes(function, 4, &[0; 16], &relocations);
            let error = error.unwrap_err().to_string();
            assert!(error.contains(part), "{error}");
        }
        assert!(module.define_function_bytes(FuncId::from_u32(99), 4, &[0; 4], &[]).is_err());
        let last = [relocation(Reloc::Abs8, 8, id.into(), 0)];
        Ok(module.define_function_bytes(function, 4, &[0; 16], &last)?)
    })
}

fn a_relocation_out_of_reach_is_an_error() -> Outcome {
    for (kind, addend) in [
        (Reloc::Abs4, 1 << 32),
        (Reloc::Abs8, i64::MIN),
        (Reloc::X86PCRel4, 1 << 40),
        (Reloc::X86GOTPCRel4, 1 << 40),
        (Reloc::ElfX86_64TlsGd, 0),
    ] {
        let mut jit = Jit::new()?;
        let signature = jit.module().make_signature();
        let id = jit.module().declare_anonymous_function(&signature)?;
        let relocations = [relocation(kind, 0, id.into(), addend)];
        let error = match jit.module().define_function_bytes(id, 4, &[0; 8], &relocations) {
            Ok(()) => jit.address(id).unwrap_err().to_string(),
            Err(error) => error.to_string(),
        };
        assert!(error.contains(&format!("{kind:?} relocation")), "{error}");
    }
    Ok(())
}

/// Defines a function of one's own, in a module of any kind.
fn define(module: &mut dyn Module, codegen: &Codegen, body: impl FnOnce(&mut Emitter)) -> Outcome {
    let (mut context, mut scratch) = (module.make_context(), FunctionBuilderContext::new());
    let id = module.declare_anonymous_function(&context.func.signature)?;
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let block = builder.create_block();
    builder.switch_to_block(block);
    body(&mut codegen.emitter(module, &mut builder));
    builder.ins().return_(&[]);
    builder.seal_all_blocks();
    builder.finalize(module.target_config());
    Ok(module.define_function(id, &mut context)?)
}

fn a_huge_frame_is_refused() -> Outcome {
    on_each_module(|module| {
        let codegen = Codegen::new(module.isa())?;
        // The size of each of three slots, and the logarithm of its alignment.
        for (size, shift, fits) in [
            (300 << 20, 4, true),
            (1 << 30, 4, false),
            (u32::MAX, 0, false),
            (8, 30, false),
            (8, 255, false),
        ] {
            let defined = define(module, &codegen, |f| {
                for _ in 0..3 {
                    let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, size, shift);
                    let slot = f.builder().create_sized_stack_slot(slot);
                    let address = f.ins().stack_addr(I64, slot, 0);
                    f.ins().store(
                        fortlift::cranelift_codegen::ir::MemFlagsData::new(),
                        address,
                        address,
                        0,
                    );
                }
            });
            match defined {
                Ok(()) => assert!(fits),
                Err(error) => {
                    assert!(!fits && error.to_string().contains("stack frame"), "{error}")
                }
            }
        }
        Ok(())
    })
}

/// Cranelift's own module tests nothing, so the emitter has to stop in time.
fn the_emitter_makes_no_huge_frame() -> Outcome {
    use fortlift::cranelift_module::default_libcall_names;
    use fortlift::cranelift_object::{ObjectBuilder, ObjectModule};

    let target: Target = X64.parse()?;
    let isa = target.isa()?.finish(settings::Flags::new(settings::builder()))?;
    let mut module = ObjectModule::new(ObjectBuilder::new(isa, "own", default_libcall_names())?);
    let table = Table::parse("fill(result: out({[u8; 1000000000]}))")?;
    let codegen = Codegen::for_target(target).with_table(table);
    let bytes = |count| StructType::new([(CType::U8, count)]);
    let plan = codegen.plan(&Prototype::new([]).returning(CType::from(bytes(60 << 20)?)))?;
    let function =
        Interface::external(Compiler::Flang, "f").returning(Type::derived(bytes(1_000_000_000)?));
    let operations: [(Operation, _); _] = [
        (&|f| f.call("large", &plan, &[]).map(drop), 17),
        (&|f| f.call_runtime("fill", []).map(drop), 1),
        (&|f| f.call_procedure(&function, &[]).map(drop), 1),
    ];
    for (operation, most) in operations {
        define(&mut module, &codegen, |f| {
            (0..most).for_each(|_| operation(f).unwrap());
            let before = f.builder().func.dfg.num_insts();
            assert_eq!(operation(f).unwrap_err().kind(), ErrorKind::Limit);
            assert_eq!(f.builder().func.dfg.num_insts(), before);
        })?;
    }
    Ok(())
}

fn an_endless_prototype_has_no_plan() -> Outcome {
    let prototype = Prototype::new(std::iter::repeat(CType::I32));
    let error = Codegen::for_target(X64.parse()?).plan(&prototype).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    Ok(())
}
