//! Renders prototypes as C callers and callees.

use std::{collections::HashMap, fmt::Write};

use fortlift::Target;
use fortlift::abi::{CType, CallPlan, Convention, Float, Prototype};

use super::signatures::{inputs, is_in_callers_memory, output, promoted};
use crate::support::Outcome;

const PRELUDE: &str = "\
extern void *given[], *seen[];
extern long long widened[][2];
extern void *volatile addresses[];
#if defined __x86_64__ && defined MS_ABI && !defined __clang__
#define LIST __builtin_ms_va_list
#define START __builtin_ms_va_start
/* On Linux, gcc's `va_arg` forgets that Windows passes other sizes by address. */
#define NEXT(type) __builtin_choose_expr(sizeof(type) > 8 || (sizeof(type) & (sizeof(type) - 1)), \\
  *__builtin_va_arg(list, type *), __builtin_va_arg(list, type))
#else
#define LIST __builtin_va_list
#define START __builtin_va_start
#define NEXT(type) __builtin_va_arg(list, type)
#endif
#if defined __clang__ && (defined __FLOAT128__ || defined __x86_64__)
#define _Float128 __float128
#elif defined __clang__
#define _Float128 long double
#endif
#ifdef _WIN64
/* The compiler calls this by Windows' convention, which the C library here does not follow. */
__attribute__((used)) static void *memcpy(void *to, const void *from, __SIZE_TYPE__ size) {
  while (size--) ((volatile char *)to)[size] = ((const char *)from)[size];
  return to;
}
#endif
";

struct Source<'t> {
    target: &'t Target,
    text: String,
    names: HashMap<CType, String>,
}

/// `{prefix}_caller_{number}` and `{prefix}_callee_{number}` for each prototype. The source compiles
/// only if every type has the size, alignment and offsets that we give it.
pub fn source(target: &Target, prefix: &str, cases: &[(usize, &CallPlan)]) -> Outcome<String> {
    let mut source = Source { target, text: PRELUDE.into(), names: HashMap::new() };
    for (number, plan) in cases {
        source.functions(prefix, *number, plan)?;
    }
    Ok(source.text)
}

/// Asserts which format `long double` has: that of the type that is planned just as it is.
pub fn long_double_assertion(target: &Target) -> Outcome<String> {
    let plan = |float| {
        let prototype = Prototype::new([CType::Float(float)]).returning(CType::Float(float));
        let plan = CallPlan::new(target, Convention::C, &prototype).ok()?;
        Some((plan.arguments().to_vec(), plan.results().to_vec()))
    };
    let formats =
        [(Float::F64, 53), (Float::F80, 64), (Float::DoubleDouble, 106), (Float::F128, 113)];
    let (_, digits) =
        (formats.into_iter().find(|(float, _)| plan(*float) == plan(Float::LongDouble)))
            .ok_or("`long double` is like no other type")?;
    Ok(format!("_Static_assert(__LDBL_MANT_DIG__ == {digits}, \"long double\");"))
}

impl Source<'_> {
    fn functions(&mut self, prefix: &str, number: usize, plan: &CallPlan) -> Outcome {
        let prototype = plan.prototype();
        // Each parameter's declaration and the caller's argument; the lengths follow all others.
        let (mut list, mut lengths, mut body) = (Vec::new(), Vec::new(), String::new());
        let buffers = inputs(prototype).count() - prototype.parameters().len();
        for (n, ty) in inputs(prototype).enumerate() {
            let name = self.name(ty)?;
            if *ty == CType::Character {
                list.push((format!("void *a{n}"), format!("(({name} *)given[{n}])->address")));
                (if n < buffers { &mut list } else { &mut lengths }).push((
                    format!("__INTPTR_TYPE__ l{n}"),
                    format!("(({name} *)given[{n}])->length"),
                ));
                write!(body, "*({name} *)seen[{n}] = ({name}){{a{n}, l{n}}}; ")?;
                continue;
            }
            let argument = format!("*({name} *)given[{n}]");
            if n >= buffers + prototype.named_count() {
                let promoted = self.name(&promoted(ty))?;
                body += &record(ty, [&name, &promoted], n, &format!("NEXT({promoted})"));
                list.push((String::new(), argument));
                continue;
            }
            list.push((format!("{name} a{n}"), argument));
            body += &record(ty, [&name; 2], n, &format!("a{n}"));
            if self.target.layout(ty)?.align > 16 && is_in_callers_memory(plan, n - buffers) {
                write!(body, "addresses[{n}] = &a{n}; ")?;
            }
            if matches!(ty, CType::Struct(_) | CType::Complex(_)) {
                // A callee may change its copy, and the caller's value must not feel that.
                write!(body, "++*(volatile char *)&a{n}; ")?;
            }
        }
        let (mut parameters, arguments): (Vec<_>, Vec<_>) = list.into_iter().chain(lengths).unzip();
        if prototype.is_variadic() {
            let named = prototype.named_count();
            parameters.splice(named.., ["...".into()]);
            body.insert_str(0, &format!("LIST list; START(list, a{}); ", named - 1));
        }
        let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
        let (mut result, mut call) =
            ("void".to_owned(), format!("callee({})", arguments.join(", ")));
        if let Some(ty) = output(prototype) {
            let n = inputs(prototype).count();
            result = self.name(ty)?;
            write!(body, "return *({result} *)given[{n}]; ")?;
            call = record(ty, [&result; 2], n, &call);
        }
        let callee = format!("{prefix}_callee_{number}");
        writeln!(self.text, "ABI {result} {callee}({parameters}) {{ {body}}}")?;
        let caller = format!("{prefix}_caller_{number}(__typeof__({callee}) *callee)");
        Ok(writeln!(self.text, "ABI void {caller} {{ {call}; }}")?)
    }

    /// The name of a typedef, which is written out on first use.
    fn name(&mut self, ty: &CType) -> Outcome<String> {
        if let Some(name) = self.names.get(ty) {
            return Ok(name.clone());
        }
        let mut offsets = Vec::new();
        let definition = match ty {
            CType::Struct(fields) => {
                offsets = self.target.field_offsets(fields)?;
                let mut members = String::new();
                for (n, (field, count)) in fields.fields().iter().enumerate() {
                    let array = *count > 1 || ty.to_string().ends_with("; 1]}");
                    let bound = if array { format!("[{count}]") } else { String::new() };
                    write!(members, "{} m{n}{bound}; ", self.name(field)?)?;
                }
                let mut head = String::from(if fields.is_union() { "union" } else { "struct" });
                if fields.declared_alignment() > 1 {
                    write!(head, " __attribute__((aligned({})))", fields.declared_alignment())?;
                }
                match fields.packing() {
                    Some(1) => head += " __attribute__((packed))",
                    Some(bytes) => writeln!(self.text, "#pragma pack({bytes})")?,
                    None => {}
                }
                format!("{head} {{ {members}}}")
            }
            CType::Float(float) => real(*float).into(),
            CType::Complex(float) => format!("_Complex {}", real(*float)),
            CType::Character => "struct { void *address; __INTPTR_TYPE__ length; }".into(),
            CType::Bool => "_Bool".into(),
            CType::Pointer => "void *".into(),
            CType::Usize => "__SIZE_TYPE__".into(),
            CType::I128 => "__int128".into(),
            CType::U128 => "unsigned __int128".into(),
            _ => format!("__{}_TYPE__", ty.to_string().replace('i', "INT").replace('u', "UINT")),
        };
        let (name, layout) = (format!("t{}", self.names.len()), self.target.layout(ty)?);
        let mut facts =
            format!("sizeof({name}) == {} && _Alignof({name}) == {}", layout.size, layout.align);
        for (n, offset) in offsets.iter().enumerate() {
            write!(facts, " && __builtin_offsetof({name}, m{n}) == {offset}")?;
        }
        writeln!(self.text, "typedef {definition} {name}; _Static_assert({facts}, \"{ty}\");")?;
        self.text += "#pragma pack()\n";
        self.names.insert(ty.clone(), name.clone());
        Ok(name)
    }
}

/// Stores a value that was received. An optimiser widens an integer by relying on its extension,
/// which for RISC-V's `unsigned` is that of an `int`.
fn record(ty: &CType, [name, received]: [&str; 2], n: usize, value: &str) -> String {
    let store = format!("*({name} *)seen[{n}] =");
    match narrow_letter(ty) {
        Some(_) => format!(
            "{{ {received} x = {value}; {store} x; widened[{n}][0] = x; widened[{n}][1] = (int)x; }} "
        ),
        None => format!("{store} {value}; "),
    }
}

/// For an integer of fewer than 64 bits, its letter in a mask.
pub fn narrow_letter(ty: &CType) -> Option<u8> {
    match ty {
        CType::Bool => Some(b'B'),
        CType::I8 | CType::I16 | CType::I32 => Some(b's'),
        CType::U8 | CType::U16 | CType::U32 => Some(b'u'),
        _ => None,
    }
}

fn real(float: Float) -> &'static str {
    match float {
        Float::F16 => "_Float16",
        Float::F32 => "float",
        Float::F64 => "double",
        Float::F128 => "_Float128",
        _ => "long double",
    }
}
