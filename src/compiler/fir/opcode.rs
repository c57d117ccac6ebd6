//! The operations that are supported, and the attributes that Flang 21 to 23 write on each.

use std::{collections::HashMap, sync::LazyLock};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[rustfmt::skip]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IntegerOperator {
    Add, Subtract, Multiply, And, Or, Xor, ShiftLeft, Compare,
    Divide { signed: bool }, Remainder { signed: bool }, ShiftRight { signed: bool },
    Max { signed: bool }, Min { signed: bool },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Eqv,
    Neqv,
}

/// What can be asked of a box.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inquiry {
    ElementSize,
    TypeCode,
    TypeInfo,
    Rank,
    IsAssumedSize,
    IsContiguous,
}

/// A function of reals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Math {
    Negate,
    Abs,
    CopySign,
    Sqrt,
    Floor,
    Ceiling,
    Truncate,
    NearestInteger,
    /// The C library's function of this name, which takes so many arguments.
    Library(&'static str, usize),
}

impl Math {
    /// By its name without a dialect or types.
    pub fn named(name: &str) -> Option<Self> {
        const UNARY: &str = "acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 \
            log log10 log1p log2 nearbyint rint round roundeven sin sinh tan tanh";
        Some(match name {
            "negf" => Self::Negate,
            "absf" | "fabs" => Self::Abs,
            "copysign" => Self::CopySign,
            "sqrt" => Self::Sqrt,
            "floor" => Self::Floor,
            "ceil" => Self::Ceiling,
            "trunc" => Self::Truncate,
            "lround" | "llround" => Self::NearestInteger,
            "atan2" => Self::Library("atan2", 2),
            "powf" | "pow" => Self::Library("pow", 2),
            "remf" => Self::Library("fmod", 2),
            "maxnumf" | "maxnum" => Self::Library("fmax", 2),
            "minnumf" | "minnum" => Self::Library("fmin", 2),
            "maximumf" | "maximum" => Self::Library("fmaximum", 2),
            "minimumf" | "minimum" => Self::Library("fminimum", 2),
            "fma" => Self::Library("fma", 3),
            _ => Self::Library(UNARY.split(' ').find(|known| *known == name)?, 1),
        })
    }
}

/// What an operation does. Most are named after FIR's operation; `KNOWN` has the spellings.
#[rustfmt::skip]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opcode {
    Module, Function, Global, TypeInfo, LocalRecipe,
    /// Part of a description, which only what holds or names it reads.
    Description,
    /// A hint, or a note for a debugger.
    Note,
    Constant, Undefined, ZeroBits, Absent, AssumedSizeExtent, StringLiteral,
    Shape, Shift, ShapeShift, Slice, FieldIndex, ShapeExtents,
    /// It gives its operand.
    Identity,
    Declare, Alloca, AllocMem, FreeMem, StackSave, StackRestore, Load, Store, Copy, MemMove,
    CharConvert, AddressOf, ArrayCoor, CoordinateOf, InsertValue, InsertOnRange, ExtractValue,
    Embox, Rebox, ReboxAssumedRank, EmboxChar, UnboxChar, BoxCharLen, EmboxProc, BoxAddr, BoxDims,
    Inquire(Inquiry), IsPresent, IsAssumedSizeExtent, TypeDesc,
    Convert, ConvertUnsigned, Bitcast, Choose,
    Integer(IntegerOperator), IntegerAbs, LeadingZeros, TrailingZeros, PopCount, IntegerPower,
    Logical(Logic), Real(Arithmetic), CompareReals, RealPower, Classify, Math(Math),
    Complex(Arithmetic), ComplexQuotient, ComplexNegate, CompareComplexes, ComplexPower,
    ComplexIntegerPower,
    Call, Dispatch, SaveResult,
    /// Our own. It reports its `message` if its first operand is true, with the others for each `{}`.
    Check,
    If, DoLoop, IterateWhile, DoConcurrent, ConcurrentLoop,
    /// It ends the one block of a region, and gives that region's values.
    Yield,
    Return, Unreachable, Branch, BranchIf, Select, SelectCase,
    /// These two are not Flang's. `lower::in_place` says what they do.
    Target, Apart,
    Unknown,
}

/// Names, what they stand for, and the attributes that are read or that change no result.
#[rustfmt::skip]
const KNOWN: &[(&str, Opcode, &str)] = {
    use {Arithmetic as A, IntegerOperator as I, Opcode::*};
    const CALL: &str = "callee method pass_arg_pos arg_attrs res_attrs procedure_attrs inline_attr \
        accessGroups";
    const ACCESS: &str = "tbaa nontemporal invariant accessGroups";
    const DECLARE: &str = "uniq_name fortran_attrs storage_offset dummy_arg_no";
    const CASES: &str = "case_tags compare_operand_offsets target_operand_offsets";
    &[
        ("builtin.module", Module, "sym_name dlti.dl_spec fir.defaultkind fir.kindmap fir.is_pie \
            fir.relocation_model fir.target_cpu fir.target_features fir.tune_cpu llvm.commandline \
            llvm.data_layout llvm.ident llvm.target_triple"),
        ("func.func", Function, "sym_name sym_visibility function_type arg_attrs res_attrs no_inline \
            fir.bindc_name fir.host_symbol fir.intrinsic fir.io fir.proc_attrs fir.runtime \
            llvm.always_inline llvm.linkage"),
        ("fir.global", Global, "sym_name symref type initVal constant target linkName alignment"),
        ("fir.type_info", TypeInfo, "sym_name type parent_type abstract no_init no_destroy no_final"),
        ("fir.local", LocalRecipe, "sym_name type locality_specifier_type"),
        ("fir.dt_entry", Description, "method proc deferred"),
        ("fir.dt_component", Description, "name lower_bounds init_val"),
        ("fir.declare_reduction", Description, "sym_name type byref_element_type"),
        ("fir.end", Description, ""),
        ("fir.use_stmt fir.module_debug_imports", Note, "module_name only_symbols renames hasOnlyWithRenames"),
        ("fir.prefetch", Note, "rw localityHint cacheType"),
        ("fir.fake_use", Note, ""),
        ("fir.declare_value", Note, DECLARE),
        ("fir.declare", Declare, DECLARE),
        ("arith.constant", Constant, "value"),
        ("fir.string_lit", StringLiteral, "size value xlist"),
        ("fir.undefined fir.dummy_scope", Undefined, ""),
        ("fir.zero_bits", ZeroBits, ""),
        ("fir.absent", Absent, ""),
        ("fir.assumed_size_extent", AssumedSizeExtent, ""),
        ("fir.shape", Shape, ""),
        ("fir.shift", Shift, ""),
        ("fir.shape_shift", ShapeShift, ""),
        ("fir.slice", Slice, ""),
        ("fir.field_index", FieldIndex, "field_id on_type"),
        ("fir.shape_extents", ShapeExtents, ""),
        ("fir.no_reassoc fir.volatile_cast", Identity, ""),
        ("fir.alloca", Alloca, "in_type uniq_name bindc_name pinned adapt.valuebyref fir.target"),
        ("fir.allocmem", AllocMem, "in_type uniq_name bindc_name alignment fir.must_be_heap"),
        ("fir.freemem", FreeMem, ""),
        ("llvm.intr.stacksave", StackSave, ""),
        ("llvm.intr.stackrestore", StackRestore, ""),
        ("fir.load", Load, ACCESS),
        ("fir.store", Store, ACCESS),
        ("fir.copy", Copy, "no_overlap"),
        ("llvm.intr.memmove llvm.intr.memcpy", MemMove, "isVolatile"),
        ("fir.char_convert", CharConvert, ""),
        ("fir.address_of", AddressOf, "symbol"),
        ("fir.array_coor", ArrayCoor, ""),
        ("fir.coordinate_of", CoordinateOf, "baseType field_indices"),
        ("fir.insert_value", InsertValue, "coor"),
        ("fir.insert_on_range", InsertOnRange, "coor"),
        ("fir.extract_value", ExtractValue, "coor"),
        ("fir.embox", Embox, "optional"),
        ("fir.rebox", Rebox, "optional"),
        ("fir.rebox_assumed_rank", ReboxAssumedRank, "optional lbs_modifier"),
        ("fir.emboxchar", EmboxChar, ""),
        ("fir.unboxchar", UnboxChar, ""),
        ("fir.boxchar_len", BoxCharLen, ""),
        ("fir.emboxproc", EmboxProc, ""),
        ("fir.box_addr", BoxAddr, ""),
        ("fir.box_dims", BoxDims, ""),
        ("fir.box_elesize", Inquire(Inquiry::ElementSize), ""),
        ("fir.box_rank", Inquire(Inquiry::Rank), ""),
        ("fir.box_typecode", Inquire(Inquiry::TypeCode), ""),
        ("fir.box_tdesc", Inquire(Inquiry::TypeInfo), ""),
        ("fir.is_assumed_size", Inquire(Inquiry::IsAssumedSize), ""),
        ("fir.is_contiguous_box", Inquire(Inquiry::IsContiguous), "innermost"),
        ("fir.is_present", IsPresent, ""),
        ("fir.is_assumed_size_extent", IsAssumedSizeExtent, ""),
        ("fir.type_desc", TypeDesc, "in_type"),
        ("fir.convert arith.extsi arith.trunci arith.index_cast arith.extf arith.truncf arith.sitofp \
            arith.fptosi", Convert, ""),
        ("arith.extui arith.uitofp", ConvertUnsigned, ""),
        ("arith.bitcast fir.bitcast", Bitcast, ""),
        ("arith.select", Choose, ""),
        ("arith.cmpi", Integer(I::Compare), "predicate"),
        ("arith.addi", Integer(I::Add), ""),
        ("arith.subi", Integer(I::Subtract), ""),
        ("arith.muli", Integer(I::Multiply), ""),
        ("arith.andi", Integer(I::And), ""),
        ("arith.ori", Integer(I::Or), ""),
        ("arith.xori", Integer(I::Xor), ""),
        ("arith.shli", Integer(I::ShiftLeft), ""),
        ("arith.divsi", Integer(I::Divide { signed: true }), ""),
        ("arith.divui", Integer(I::Divide { signed: false }), ""),
        ("arith.remsi", Integer(I::Remainder { signed: true }), ""),
        ("arith.remui", Integer(I::Remainder { signed: false }), ""),
        ("arith.shrsi", Integer(I::ShiftRight { signed: true }), ""),
        ("arith.shrui", Integer(I::ShiftRight { signed: false }), ""),
        ("arith.maxsi", Integer(I::Max { signed: true }), ""),
        ("arith.maxui", Integer(I::Max { signed: false }), ""),
        ("arith.minsi", Integer(I::Min { signed: true }), ""),
        ("arith.minui", Integer(I::Min { signed: false }), ""),
        ("math.absi", IntegerAbs, ""),
        ("math.ctlz", LeadingZeros, ""),
        ("math.cttz", TrailingZeros, ""),
        ("math.ctpop", PopCount, ""),
        ("math.ipowi", IntegerPower, ""),
        ("fir.logical_and", Logical(Logic::And), ""),
        ("fir.logical_or", Logical(Logic::Or), ""),
        ("fir.eqv", Logical(Logic::Eqv), ""),
        ("fir.neqv", Logical(Logic::Neqv), ""),
        ("arith.addf", Real(A::Add), ""),
        ("arith.subf", Real(A::Subtract), ""),
        ("arith.mulf", Real(A::Multiply), ""),
        ("arith.divf", Real(A::Divide), ""),
        ("arith.cmpf", CompareReals, "predicate"),
        ("math.fpowi", RealPower, ""),
        ("llvm.intr.is.fpclass", Classify, "bit"),
        ("fir.addc", Complex(A::Add), ""),
        ("fir.subc", Complex(A::Subtract), ""),
        ("fir.mulc", Complex(A::Multiply), ""),
        ("fir.divc", Complex(A::Divide), ""),
        ("complex.div", ComplexQuotient, ""),
        ("fir.negc", ComplexNegate, ""),
        ("fir.cmpc", CompareComplexes, "predicate"),
        ("complex.pow", ComplexPower, ""),
        ("complex.powi", ComplexIntegerPower, ""),
        ("fir.call func.call", Call, CALL),
        ("fir.dispatch", Dispatch, CALL),
        ("fir.save_result", SaveResult, ""),
        ("fortlift.check", Check, "message"),
        ("fir.if", If, "region_weights"),
        ("fir.do_loop", DoLoop, "unordered finalValue reduceAttrs loopAnnotation"),
        ("fir.iterate_while", IterateWhile, "finalValue"),
        ("fir.do_concurrent", DoConcurrent, ""),
        ("fir.do_concurrent.loop", ConcurrentLoop, "local_syms reduce_attrs reduce_byref reduce_syms loopAnnotation"),
        ("fir.result fir.yield fir.has_value", Yield, ""),
        ("func.return", Return, ""),
        ("fir.unreachable", Unreachable, ""),
        ("cf.br", Branch, "branch_weights loop_annotation"),
        ("cf.cond_br", BranchIf, "branch_weights loop_annotation"),
        ("fir.select fir.select_rank fir.select_type", Select, CASES),
        ("fir.select_case", SelectCase, CASES),
        ("fortlift.target", Target, ""),
        ("fortlift.apart", Apart, ""),
    ]
};

/// The opcode of a name, and the attributes that it may have.
pub(super) fn look_up(name: &str) -> (Opcode, &'static str) {
    static BY_NAME: LazyLock<HashMap<&str, (Opcode, &str)>> = LazyLock::new(|| {
        let each = |&(names, opcode, attributes): &(&'static str, _, _)| {
            names.split(' ').map(move |name| (name, (opcode, attributes)))
        };
        KNOWN.iter().flat_map(each).collect()
    });
    BY_NAME.get(name).copied().unwrap_or_else(|| {
        let function =
            ["math.", "arith.", "llvm.intr."].iter().find_map(|it| name.strip_prefix(it));
        (function.and_then(Math::named).map_or(Opcode::Unknown, Opcode::Math), "")
    })
}

impl Opcode {
    /// The first of its spellings.
    pub(super) fn name(self) -> &'static str {
        let names = KNOWN.iter().find(|(_, opcode, _)| *opcode == self).map(|known| known.0);
        names.and_then(|names| names.split(' ').next()).unwrap_or("unknown")
    }
}
