//! Groups of Fortran statements with their declarations, and the source that flang gets.

use std::{fmt::Write, ops::RangeInclusive};

use fortlift::{Category, Element, ElementType};

/// One subroutine. Each statement that is an expression has its value recorded.
#[derive(Clone, Debug)]
pub struct Group {
    pub operands: Vec<Declaration>,
    /// `ours | flang's` gives flang another form, where it cannot build the same one.
    pub statements: Vec<String>,
}

/// Such as `real(8) a(n,m)`, `character(1) s(n)*l`, `type(0) p(3)` or `integer(4) d=1..2`.
///
/// An extent or length is a number, which fortlift sees as a constant, or a letter, whose value
/// changes from call to call.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub ty: ElementType,
    pub name: String,
    pub extents: Vec<String>,
    pub length: String,
    pub values: Option<RangeInclusive<i64>>,
}

const CATEGORIES: [(&str, Category); 7] = [
    ("integer", Category::Integer),
    ("unsigned", Category::Unsigned),
    ("real", Category::Real),
    ("complex", Category::Complex),
    ("logical", Category::Logical),
    ("character", Category::Character),
    ("type", Category::Derived),
];

/// The bytes of `type(pair)`.
pub const PAIR_SIZE: i64 = 12;

impl Declaration {
    fn parse(text: &str) -> Option<Self> {
        let (category, rest) = text.trim().split_once('(')?;
        let (kind, rest) = rest.split_once(") ")?;
        let category = CATEGORIES.iter().find(|(name, _)| *name == category)?.1;
        let (rest, values) = rest.split_once('=').unwrap_or((rest, ""));
        let (rest, length) = rest.split_once('*').unwrap_or((rest, "l"));
        let (name, extents) = rest.trim_end_matches(')').split_once('(').unwrap_or((rest, ""));
        let (low, high) = values.split_once("..").unwrap_or((values, values));
        Some(Self {
            ty: ElementType::new(category, kind.parse().ok()?).ok()?,
            name: name.into(),
            extents: extents.split_terminator(',').map(Into::into).collect(),
            length: length.into(),
            values: low.parse().ok().zip(high.parse().ok()).map(|(low, high)| low..=high),
        })
    }

    pub fn element(&self) -> Element {
        match (self.ty.category(), self.length.parse::<i64>()) {
            (Category::Character, Ok(length)) => Element::character(self.ty, length),
            (Category::Derived, _) => Element::derived(PAIR_SIZE, None),
            _ => self.ty.into(),
        }
    }

    fn type_in_fortran(&self, length: &str) -> String {
        match self.ty.category() {
            Category::Character => format!("character(kind={}, len={length})", self.ty.kind()),
            Category::Derived => "type(pair)".into(),
            _ => self.ty.to_string(),
        }
    }
}

impl Group {
    /// Both lists are separated by semicolons.
    pub fn new(declarations: &str, statements: &str) -> Self {
        let items = |text: &str| -> Vec<String> {
            text.split(';').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect()
        };
        let parse = |text: &String| Declaration::parse(text).unwrap_or_else(|| panic!("{text}?"));
        Self {
            operands: items(declarations).iter().map(parse).collect(),
            statements: items(statements),
        }
    }

    pub fn has(&self, test: impl Fn(ElementType) -> bool) -> bool {
        self.operands.iter().any(|operand| test(operand.ty))
    }

    /// The statements that each give one line of results.
    pub fn recorded(&self) -> impl Iterator<Item = &String> {
        self.statements.iter().filter(|statement| is_expression(statement))
    }

    /// Every operand is a pointer, so that each comes as a descriptor and keeps its bounds.
    fn subroutine(&self, number: usize) -> String {
        let names: Vec<_> = self.operands.iter().map(|operand| &*operand.name).collect();
        let mut text = format!("subroutine group{number}({})\nuse support\n", names.join(", "));
        for operand in &self.operands {
            let shape = match operand.extents.len() {
                0 => String::new(),
                rank => format!("({})", vec![":"; rank].join(",")),
            };
            let _ = writeln!(
                text,
                "{}, pointer :: {}{shape}",
                operand.type_in_fortran(":"),
                operand.name
            );
        }
        for statement in &self.statements {
            let form = statement.rsplit(" | ").next().unwrap_or(statement);
            text += &if is_expression(form) {
                format!("call record({form})\n")
            } else {
                format!("{form}\n")
            };
        }
        if let Some(first) = self.operands.first().filter(|_| text.contains("reduce(")) {
            let value = match first.ty.category() {
                Category::Character => "x(2:) // y".into(),
                _ if is_subtracted(first.ty) => "x - y".into(),
                _ => String::from("y"),
            };
            // For the types on which flang's REDUCE fails, it reduces another.
            let [dummy, result] = ["*", "len(x)"].map(|length| match first.ty.category() {
                Category::Logical => "integer".into(),
                Category::Complex if first.ty.kind() == 10 => "real(10)".into(),
                _ => first.type_in_fortran(length),
            });
            text += &format!(
                "contains\npure function combine(x, y)\n{dummy}, intent(in) :: x, y\n\
                 {result} :: combine\ncombine = {value}\nend function\n"
            );
        }
        text + "end subroutine\n"
    }
}

/// Whether the operation of `REDUCE` is `x - y`. For other numbers, it is `y`.
pub fn is_subtracted(ty: ElementType) -> bool {
    match ty.category() {
        Category::Real | Category::Complex => matches!(ty.kind(), 4 | 8),
        category => matches!(category, Category::Integer | Category::Unsigned),
    }
}

pub fn is_expression(statement: &str) -> bool {
    let starts = ["call ", "read(", "write(", "open(", "rewind(", "close(", "stop", "error stop"];
    !starts.iter().any(|start| statement.starts_with(start))
}

const SUPPORT: &str = "
module support
  type pair
    sequence
    integer :: first(2)
    real :: second
  end type
  interface
    subroutine record(x)
      type(*), intent(in) :: x(..)
    end subroutine
  end interface
end module
";

pub fn source(groups: &[Group]) -> String {
    let subroutines = groups.iter().enumerate().map(|(number, group)| group.subroutine(number));
    [SUPPORT.to_owned()].into_iter().chain(subroutines).collect()
}
