//! The attributes that Flang 21 to 23 write. Any other might change what an operation means.

use super::Source;
use super::fault::{Fault, Result};
use crate::compiler::fir::{Attribute, Operation};

/// Those of an operation that its lowering reads, or that do not change its results.
fn known_on(operation: &str) -> &'static [&'static str] {
    match operation {
        "builtin.module" => &[
            "sym_name",
            "dlti.dl_spec",
            "fir.defaultkind",
            "fir.kindmap",
            "fir.is_pie",
            "fir.relocation_model",
            "fir.target_cpu",
            "fir.target_features",
            "fir.tune_cpu",
            "llvm.commandline",
            "llvm.data_layout",
            "llvm.ident",
            "llvm.target_triple",
        ],
        "func.func" => &[
            "sym_name",
            "sym_visibility",
            "function_type",
            "arg_attrs",
            "res_attrs",
            "no_inline",
            "fir.bindc_name",
            "fir.host_symbol",
            "fir.intrinsic",
            "fir.io",
            "fir.proc_attrs",
            "fir.runtime",
            "llvm.always_inline",
            "llvm.linkage",
        ],
        "fir.global" => &[
            "sym_name",
            "symref",
            "type",
            "initVal",
            "constant",
            "target",
            "linkName",
            "alignment",
        ],
        "fir.type_info" => {
            &["sym_name", "type", "parent_type", "abstract", "no_init", "no_destroy", "no_final"]
        }
        "fir.dt_entry" => &["method", "proc", "deferred"],
        "fir.dt_component" => &["name", "lower_bounds", "init_val"],
        "fir.local" => &["sym_name", "type", "locality_specifier_type"],
        "fir.declare_reduction" => &["sym_name", "type", "byref_element_type"],
        "fir.use_stmt" | "fir.module_debug_imports" => {
            &["module_name", "only_symbols", "renames", "hasOnlyWithRenames"]
        }
        "fir.declare" | "fir.declare_value" => {
            &["uniq_name", "fortran_attrs", "storage_offset", "dummy_arg_no"]
        }
        "fir.alloca" => {
            &["in_type", "uniq_name", "bindc_name", "pinned", "adapt.valuebyref", "fir.target"]
        }
        "fir.allocmem" => &["in_type", "uniq_name", "bindc_name", "alignment", "fir.must_be_heap"],
        "fir.load" | "fir.store" => &["tbaa", "nontemporal", "invariant", "accessGroups"],
        "fir.copy" => &["no_overlap"],
        "llvm.intr.memmove" | "llvm.intr.memcpy" => &["isVolatile"],
        "fir.prefetch" => &["rw", "localityHint", "cacheType"],
        "fir.address_of" => &["symbol"],
        "fir.type_desc" => &["in_type"],
        "fir.coordinate_of" => &["baseType", "field_indices"],
        "fir.field_index" => &["field_id", "on_type"],
        "fir.extract_value" | "fir.insert_value" | "fir.insert_on_range" => &["coor"],
        "fir.string_lit" => &["size", "value", "xlist"],
        "arith.constant" => &["value"],
        "arith.cmpi" | "arith.cmpf" | "fir.cmpc" => &["predicate"],
        "llvm.intr.is.fpclass" => &["bit"],
        "fir.embox" | "fir.rebox" => &["optional"],
        "fir.rebox_assumed_rank" => &["optional", "lbs_modifier"],
        "fir.box_offset" => &["field"],
        "fir.is_contiguous_box" => &["innermost"],
        "fir.call" | "func.call" => {
            &["callee", "arg_attrs", "res_attrs", "procedure_attrs", "inline_attr", "accessGroups"]
        }
        "fir.dispatch" => &["method", "pass_arg_pos", "arg_attrs", "res_attrs", "procedure_attrs"],
        "fir.if" => &["region_weights"],
        "fir.do_loop" => &["unordered", "finalValue", "reduceAttrs", "loopAnnotation"],
        "fir.iterate_while" => &["finalValue"],
        "fir.do_concurrent.loop" => {
            &["local_syms", "reduce_attrs", "reduce_byref", "reduce_syms", "loopAnnotation"]
        }
        "cf.br" | "cf.cond_br" => &["branch_weights", "loop_annotation"],
        "fir.select" | "fir.select_case" | "fir.select_rank" | "fir.select_type" => {
            &["case_tags", "compare_operand_offsets", "target_operand_offsets"]
        }
        _ => &[],
    }
}

/// These group the operands, or permit what the lowering has no need to do.
const ON_ANY: [&str; 4] = ["operandSegmentSizes", "fastmath", "fastmathFlags", "overflowFlags"];

/// In the dictionary of an argument or a result.
const ON_ARGUMENTS: &[&str] = &[
    "fir.asynchronous",
    "fir.bindc_name",
    "fir.char_proc",
    "fir.contiguous",
    "fir.host_assoc",
    "fir.optional",
    "fir.read_only",
    "fir.target",
    "fir.volatile",
];

const VARIABLE_FLAGS: &[&str] = &[
    "None",
    "allocatable",
    "asynchronous",
    "bind_c",
    "contiguous",
    "cray_pointee",
    "cray_pointer",
    "host_assoc",
    "intent_in",
    "intent_inout",
    "intent_out",
    "internal_assoc",
    "optional",
    "parameter",
    "pointer",
    "target",
    "value",
    "volatile",
];

const PROCEDURE_FLAGS: &[&str] =
    &["none", "bind_c", "elemental", "intrinsic", "non_recursive", "pure", "recursive", "simple"];

/// The first name in an attribute, or of it, that is not known.
fn unknown_in<'u>(operation: &str, name: &'u str, value: &Attribute<'u>) -> Option<&'u str> {
    if !ON_ANY.contains(&name) && !known_on(operation).contains(&name) {
        return Some(name);
    }
    let unknown_flag = |flags: &'u str, known: &[&str]| {
        flags.split(',').map(str::trim).find(|flag| !known.contains(flag))
    };
    match *value {
        Attribute::Dialect { name: "#fir.var_attrs", body } => unknown_flag(body, VARIABLE_FLAGS),
        Attribute::Dialect { name: "#fir.proc_attrs", body } => unknown_flag(body, PROCEDURE_FLAGS),
        Attribute::List(ref items) => items.iter().find_map(|item| {
            let Attribute::Dictionary(names) = item else { return None };
            names.iter().copied().find(|name| !ON_ARGUMENTS.contains(name))
        }),
        _ => None,
    }
}

impl<'u> Source<'u> {
    pub(super) fn refuse_unknown_attributes(&self) -> Result<()> {
        let mut outcome = Ok(());
        let mut check = |operation: &'u Operation<'u>| {
            let mut attributes = operation.attributes.iter();
            if outcome.is_ok()
                && let Some(name) =
                    attributes.find_map(|(name, value)| unknown_in(operation.name, name, value))
            {
                let message =
                    format!("`{}` with the attribute `{name}` is not supported", operation.name);
                outcome = Err(self.place(operation, Fault::Refused(message)));
            }
        };
        check(&self.unit.module);
        self.unit.module.walk(&mut check);
        outcome
    }
}
