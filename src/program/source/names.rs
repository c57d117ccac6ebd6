//! From the names that a user gives to procedures, types and variables, and on to their symbols.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::entity::{Binding, Callee, Entity, Signature};
use super::symbols::{Kind, MAX_DEPTH, Reference, Symbol};
use super::{Catalog, TypeId};
use crate::error::{Result, ensure, error};
use crate::procedure::Compiler;

/// A variable of a module, or a named constant.
pub struct Global<'a> {
    pub entity: Entity,
    pub is_protected: bool,
    /// The value, if it is a constant.
    pub constant: Option<&'a str>,
    pub symbol: String,
    /// Within a COMMON block.
    pub offset: usize,
    /// Where gfortran keeps a deferred length.
    pub length_symbol: String,
}

/// A specific binding of a type.
pub struct Bound {
    pub signature: Arc<Signature>,
    /// The dummy that takes the object.
    pub passed: Option<usize>,
}

fn is_specific(symbol: &Symbol) -> bool {
    let is_named = symbol.is("ProcEntity") && !symbol.has("POINTER") && !symbol.has("INTRINSIC");
    (symbol.is("Subprogram") && !symbol.has("ABSTRACT"))
        || (is_named && symbol.details != "ProcEntity")
}

fn is_procedure(symbol: &Symbol) -> bool {
    symbol.is("Generic") || is_specific(symbol)
}

fn is_variable(symbol: &Symbol) -> bool {
    let is_pointer = symbol.is("ProcEntity") && symbol.has("POINTER");
    (symbol.is("ObjectEntity") || is_pointer) && !symbol.name.starts_with('.')
}

impl Catalog {
    /// The one public symbol that `name` or `module::name` stands for.
    fn named(
        &self,
        what: &str,
        whole: &str,
        wanted: &dyn Fn(&Symbol) -> bool,
    ) -> Result<Reference> {
        let (symbols, whole) = (&self.symbols, whole.to_ascii_lowercase().replace(' ', ""));
        // Flang knows a defined operator by its own name.
        let whole = if whole.ends_with(".)") {
            whole.replace("operator(", "").replace(')', "")
        } else {
            whole
        };
        let (scopes, name) =
            match whole.split_once("::") {
                Some(("", name)) => {
                    let is_outside = |it: &&usize| symbols.scopes[**it].kind != Kind::Module;
                    (symbols.roots.iter().filter(is_outside).copied().collect(), name)
                }
                Some((module, name)) => {
                    let found = symbols.modules.get(module);
                    (
                        vec![*found.ok_or_else(|| {
                            error!(UnresolvedSymbol, "there is no module {module}")
                        })?],
                        name,
                    )
                }
                None => (symbols.roots.clone(), &*whole),
            };
        let is_private =
            |scope: usize| symbols.here(scope, name).any(|it| symbols[it].has("PRIVATE"));
        let found = scopes.into_iter().filter_map(|scope| {
            let found = symbols.used(scope, name, wanted, MAX_DEPTH)?;
            self.is_reachable(found).then_some((scope, found))
        });
        let (hidden, mut found): (Vec<_>, Vec<_>) =
            found.partition(|(scope, _)| is_private(*scope));
        // An external procedure is the same as each interface block for it.
        let is_external = |it: Reference| {
            is_specific(&symbols[it]) && !matches!(self.binding(it), Binding::Module(_))
        };
        if found
            .iter()
            .all(|(_, it)| is_external(*it) && self.binding(*it) == self.binding(found[0].1))
        {
            found.sort_by_key(|(_, it)| symbols.scopes[it.0].kind != Kind::Global);
            found.truncate(1);
        }
        // A generic takes the place of those that it extends.
        let covers = |one: Reference, other: Reference| {
            let own = self.specifics(one, MAX_DEPTH);
            one == other
                || symbols[one].is("Generic")
                    && self.specifics(other, MAX_DEPTH).iter().all(|it| own.contains(it))
        };
        if let Some((_, one)) =
            found.iter().find(|(_, one)| found.iter().all(|it| covers(*one, it.1)))
        {
            return Ok(*one);
        }
        let qualified = |all: &[(usize, Reference)]| {
            let names =
                all.iter().map(|(scope, _)| format!("{}::{name}", symbols.scopes[*scope].name));
            names.collect::<Vec<_>>().join(" or ")
        };
        ensure!(found.is_empty(), ArgumentValue, "{name} is ambiguous: say {}", qualified(&found));
        ensure!(hidden.is_empty(), UnresolvedSymbol, "{} is PRIVATE", qualified(&hidden[..1]));
        let known = self.public(wanted).map(|it| &symbols[it].name);
        let close = known.map(|it| (strsim::damerau_levenshtein(it, name), it)).min();
        let advice = close.filter(|it| it.0 <= 2).map(|it| format!("; did you mean {}?", it.1));
        Err(error!(
            UnresolvedSymbol,
            "the source has no {what} {whole}{}",
            advice.unwrap_or_default()
        ))
    }

    /// Of a main program, only the interface blocks are.
    fn is_reachable(&self, symbol: Reference) -> bool {
        self.symbols.scopes[symbol.0].kind != Kind::MainProgram
            || self.symbols[symbol].details.contains(" isInterface")
    }

    fn public(&self, wanted: &dyn Fn(&Symbol) -> bool) -> impl Iterator<Item = Reference> {
        let roots = self.symbols.roots.iter().map(|scope| (*scope, &self.symbols.scopes[*scope]));
        let all =
            roots.flat_map(|(id, scope)| (0..scope.symbols.len()).map(move |at| Reference(id, at)));
        all.filter(move |it| {
            let symbol = &self.symbols[*it];
            let is_private =
                self.symbols.here(it.0, &symbol.name).any(|it| self.symbols[it].has("PRIVATE"));
            wanted(symbol) && !is_private && self.is_reachable(*it)
        })
    }

    /// The name of each public procedure and generic, with its module if it has one.
    pub fn procedure_names(&self) -> BTreeSet<String> {
        let name = |it: Reference| match &self.symbols.scopes[it.0] {
            scope if scope.kind == Kind::Module => {
                format!("{}::{}", scope.name, self.symbols[it].name)
            }
            _ => self.symbols[it].name.clone(),
        };
        self.public(&is_procedure).map(name).collect()
    }

    /// The name and binding of each procedure that a user can call, and whether the source defines it.
    pub fn bindings(&self) -> Vec<(&str, Binding, bool)> {
        let all: BTreeSet<_> =
            self.public(&is_procedure).flat_map(|it| self.specifics(it, MAX_DEPTH)).collect();
        let describe = |it: Reference| {
            let symbol = &self.symbols[it];
            let is_defined = symbol.is("Subprogram") && !symbol.details.contains(" isInterface");
            (symbol.name.as_str(), self.binding(it), is_defined)
        };
        all.into_iter().map(describe).collect()
    }

    /// The procedure of that name, or those of a generic; and whether it is one.
    pub fn procedures(&self, name: &str) -> Result<(Vec<Arc<Signature>>, bool)> {
        let found = self.named("procedure", name, &is_procedure)?;
        let all = self.specifics(found, MAX_DEPTH).into_iter().map(|it| self.explicit(it));
        Ok((supported(all, name)?, self.symbols[found].is("Generic")))
    }

    fn explicit(&self, procedure: Reference) -> Result<Arc<Signature>> {
        let name = &self.symbols[procedure].name;
        match self.callee(procedure, 0).map_err(|error| error.within(name))? {
            Callee::Explicit(signature) => Ok(signature),
            Callee::Implicit(_) => {
                Err(error!(Unsupported, "{name} is EXTERNAL, and has no interface"))
            }
        }
    }

    /// A generic lists its specifics by their names in their own modules, where they may be private.
    fn specifics(&self, at: Reference, depth: usize) -> Vec<Reference> {
        let (symbols, symbol) = (&self.symbols, &self.symbols[at]);
        if !symbol.is("Generic") {
            return vec![at];
        }
        let merged = symbol.merged().filter_map(|(name, module)| {
            let generic =
                symbols.used(*symbols.modules.get(module)?, name, &|it| it.is("Generic"), depth)?;
            Some(self.specifics(generic, depth.checked_sub(1)?))
        });
        let mut all: Vec<_> = merged.flatten().collect();
        let mut own: Vec<_> =
            symbol.field("procs: ").into_iter().flat_map(|it| it.split(',')).collect();
        for merged in all.iter().collect::<BTreeSet<_>>() {
            own.iter().position(|name| *name == symbols[*merged].name).map(|at| own.remove(at));
        }
        all.extend(own.into_iter().filter_map(|name| symbols.resolve(at.0, name, &is_specific)));
        let mut seen = BTreeSet::new();
        all.retain(|it| seen.insert(*it));
        all
    }

    /// The specific bindings that a binding's name stands for in a type; and whether it is generic.
    pub fn bound(&self, ty: TypeId, name: &str) -> Result<(Vec<Bound>, bool)> {
        let (symbols, name) = (&self.symbols, name.to_ascii_lowercase().replace(' ', ""));
        let members =
            |name| self.ancestors(ty).flat_map(move |ty| symbols.here(ty.scope as usize, name));
        let missing = || {
            error!(
                UnresolvedSymbol,
                "TYPE({}) has no type-bound procedure {name}",
                self.type_name(ty)
            )
        };
        let first = members(&*name).next().ok_or_else(missing)?;
        ensure!(!symbols[first].has("PRIVATE"), UnresolvedSymbol, "{name} is PRIVATE");
        let is_generic = symbols[first].is("Generic");
        let names: Vec<_> = match is_generic {
            true => members(&name)
                .filter_map(|it| symbols[it].field("procs: "))
                .flat_map(|it| it.split(','))
                .collect(),
            false => vec![&*name],
        };
        let all = names.into_iter().map(|name| {
            let binding =
                members(name).find(|it| symbols[*it].is("ProcBinding")).ok_or_else(missing)?;
            let symbol = &symbols[binding];
            let procedure =
                symbol.field("=> ").and_then(|it| symbols.resolve(binding.0, it, &is_specific));
            let signature = self.explicit(procedure.ok_or_else(missing)?)?;
            let passed = match symbol.field("passName:") {
                Some(name) => signature.dummies.iter().position(|dummy| dummy.name == name),
                None => (!symbol.has("NOPASS")).then_some(0),
            };
            Ok(Bound { signature, passed })
        });
        Ok((supported(all, &name)?, is_generic))
    }

    pub fn derived_type(&self, name: &str) -> Result<TypeId> {
        let found = self.named("type", name, &|it| it.is("DerivedType"))?;
        (self.type_named(found.0, &self.symbols[found].name))
            .ok_or_else(|| error!(UnsupportedType, "TYPE({name}) is not supported"))
    }

    /// The types of all modules.
    pub fn derived_types(&self) -> impl Iterator<Item = TypeId> {
        let scopes = &self.symbols.scopes;
        let is_users =
            |module: usize| scopes[module].parent.is_some_and(|it| scopes[it].kind == Kind::Global);
        let all = scopes.iter().enumerate().filter(move |(_, scope)| {
            scope.kind == Kind::DerivedType
                && !scope.name.is_empty()
                && scope.parent.is_some_and(is_users)
        });
        all.map(|(id, _)| self.type_of_scope(id))
    }

    pub fn variable(&self, name: &str) -> Result<Reference> {
        self.named("variable or constant", name, &is_variable)
    }

    pub fn global(&self, at: Reference) -> Result<Global<'_>> {
        let (symbol, scope) = (&self.symbols[at], &self.symbols.scopes[at.0]);
        let (name, module) = (&symbol.name, &scope.name);
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let is_equivalenced = scope.equivalences.split(|it| !is_word(it)).any(|it| it == name);
        let is_common = symbol.has("InCommonBlock");
        ensure!(!is_equivalenced || is_common, Unsupported, "{name} is in an EQUIVALENCE");
        let mut blocks = scope.symbols.iter().filter(|it| is_common && it.is("CommonBlockDetails"));
        let block = blocks.find(|it| {
            it.details.rsplit(": ").next().is_some_and(|it| it.split(' ').any(|it| it == name))
        });
        ensure!(block.is_some() == is_common, Unsupported, "{name} is in an EQUIVALENCE");
        Ok(Global {
            entity: self.object(at)?,
            is_protected: symbol.has("PROTECTED"),
            constant: symbol
                .details
                .split_once(" init:")
                .filter(|_| symbol.has("PARAMETER"))
                .map(|it| it.1),
            symbol: match (block.unwrap_or(symbol).field("bindName:"), block) {
                (Some(label), _) => label.into(),
                (_, Some(block)) if block.name.is_empty() => "__BLNK__".into(),
                (_, Some(block)) => format!("{}_", block.name),
                _ if self.is_gfortran() => format!("__{module}_MOD_{name}"),
                _ => format!("_QM{module}E{name}"),
            },
            offset: symbol.offset().filter(|_| is_common).unwrap_or(0),
            length_symbol: format!("_F.{module}_MOD_{name}"),
        })
    }

    /// The symbol of Flang's description of a type, or of gfortran's virtual table.
    pub fn description_symbol(&self, ty: TypeId) -> Result<Option<String>> {
        let derived = self.derived(ty)?;
        let (Some(module), name) = (&derived.module, &derived.name) else { return Ok(None) };
        if self.compiler != Compiler::Gfortran {
            return Ok(Some(format!("_QM{module}EXdtX{name}")));
        }
        // As `get_unique_hashed_string` in gfortran's class.cc.
        let mut unique = format!("{module}_{}{}", name[..1].to_ascii_uppercase(), &name[1..]);
        if unique.len() > 48 {
            let mix = |hash: u32, byte: u8| hash.wrapping_mul(65599).wrapping_add(byte.into());
            unique = format!("{:X}", unique.bytes().fold(0, mix) % 100_000_000);
        }
        Ok(Some(format!("__{module}_MOD___vtab_{unique}")))
    }
}

/// Those of a generic's procedures that can be called, or else why the first cannot.
fn supported<T>(all: impl Iterator<Item = Result<T>>, name: &str) -> Result<Vec<T>> {
    let (good, bad): (Vec<_>, Vec<_>) = all.partition(Result::is_ok);
    ensure!(!good.is_empty() || !bad.is_empty(), Unsupported, "{name} has no specific procedure");
    if good.is_empty() { bad } else { good }.into_iter().collect()
}
