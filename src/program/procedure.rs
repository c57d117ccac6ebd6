//! A procedure of a program, and the choice among a generic's.

use std::{fmt, mem, ptr, sync::Arc};

use super::check::{self, check_call};
use super::output::read_as;
use super::source::{Purpose, Signature};
use super::{Argument, Arguments, Output, call, linked::Linked, usual::Plan, wanted::Wanted};
use crate::error::{Error, Result, error};
use crate::procedure::Interface;

/// A procedure or a generic, from [`Program::procedure`](super::Program::procedure). It keeps its
/// program alive, and threads can share it.
///
/// It prints as a Fortran interface.
#[derive(Clone)]
pub struct Procedure {
    pub(super) linked: Arc<Linked>,
    pub(super) name: String,
    pub(super) specifics: Vec<Specific>,
    pub(super) is_generic: bool,
}

#[derive(Clone)]
pub(super) struct Specific {
    pub signature: Arc<Signature>,
    /// 0 if there is none.
    pub code: usize,
    /// For a type-bound procedure, the dummy that takes the object.
    pub passed: Option<usize>,
    pub plan: Option<Arc<Plan>>,
}

impl Specific {
    pub fn new(linked: &Linked, signature: Arc<Signature>, passed: Option<usize>) -> Self {
        Self { code: address_of(linked, &signature).unwrap_or(0), signature, passed, plan: None }
    }

    /// With a plan for usual calls, which pays only for a procedure that the user keeps.
    pub fn planned(linked: &Linked, signature: Arc<Signature>) -> Self {
        let plan = Plan::of(&linked.catalog, &signature).map(Arc::new);
        Self { plan, ..Self::new(linked, signature, None) }
    }
}

pub(super) fn address_of(linked: &Linked, signature: &Signature) -> Result<usize> {
    let symbol = signature.binding.interface(linked.catalog.compiler, &signature.name).symbol()?;
    linked.locate_symbol(&signature.name, &symbol)
}

impl Procedure {
    /// Checks the arguments and the type of the result against the interface, and then calls it in a
    /// [`guard`](crate::host::guard()). A subroutine's result is `()`.
    ///
    /// `OPTIONAL` arguments at the end may be left out. A generic picks its procedure by the
    /// arguments, and an elemental procedure takes arrays.
    ///
    /// # Safety
    ///
    /// The Fortran code must be sound for these arguments, which includes the finalizers of what it
    /// gives. It must not keep their addresses, and no other thread may be using the variables of
    /// the program that it uses. The target of a pointer that it gives must be there while the
    /// pointer is read.
    #[inline]
    pub unsafe fn call<'a, R: Output>(&self, arguments: impl Arguments<'a>) -> Result<R> {
        let (mut arguments, wanted) = (arguments.into_list(), &R::wanted());
        let arguments = arguments.as_mut();
        if let ([only @ Specific { plan: Some(plan), .. }], false) = (&self.specifics[..], self.is_generic)
            // SAFETY: the caller's promise.
            && let Some(result) = unsafe { plan.call(&self.linked, only, arguments, wanted) }
        {
            return read_as(&mut result?);
        }
        // SAFETY: the caller's promise.
        let mut result = unsafe { self.call_with(arguments, wanted) }?;
        read_as(&mut result).map_err(|error| error.within("the result").within(&self.name))
    }

    unsafe fn call_with(
        &self,
        arguments: &mut [Argument],
        wanted: &Wanted,
    ) -> Result<Argument<'static>> {
        let mut chosen = None;
        for specific in &self.specifics {
            match check_call(
                &self.linked.catalog,
                &specific.signature,
                arguments,
                wanted,
                self.is_generic,
            ) {
                // A procedure that is not elemental comes before one that is (F2018 15.5.5.2).
                Ok(rank) if specific.signature.is_elemental => {
                    chosen = chosen.or(Some((specific, rank)))
                }
                Ok(rank) => {
                    chosen = Some((specific, rank));
                    break;
                }
                Err(_) => {}
            }
        }
        let Some((specific, rank)) = chosen else { return Err(self.refusal(arguments, wanted)) };
        // SAFETY: the caller's promise.
        unsafe { self.call_specific(specific, arguments, rank) }
    }

    #[inline]
    unsafe fn call_specific(
        &self,
        specific: &Specific,
        arguments: &mut [Argument],
        rank: usize,
    ) -> Result<Argument<'static>> {
        if specific.code == 0 {
            address_of(&self.linked, &specific.signature)?;
            return Err(error!(ArgumentValue, "{}: the pointer is not associated", self.name));
        }
        let (dummies, positional) = (&specific.signature.dummies, check::positional(arguments));
        if positional == dummies.len() {
            // SAFETY: the caller's promise.
            return unsafe { call::invoke(&self.linked, specific, arguments, rank) };
        }
        let mut ordered = Vec::with_capacity(dummies.len());
        for (at, dummy) in dummies.iter().enumerate() {
            let actual = check::actual_for(at, dummy, arguments, positional);
            ordered.push(actual.map_or_else(Argument::absent, |at| {
                mem::replace(&mut arguments[at], Argument::absent())
            }));
        }
        // SAFETY: the caller's promise.
        unsafe { call::invoke(&self.linked, specific, &mut ordered, rank) }
    }

    /// Calls a type-bound procedure. Each specific may take the object at another position.
    pub(super) unsafe fn call_bound<'a>(
        &self,
        mut object: Argument<'a>,
        mut arguments: Vec<Argument<'a>>,
        wanted: &Wanted,
    ) -> Result<Argument<'static>> {
        let (catalog, mut reasons) = (&self.linked.catalog, Vec::new());
        let (plain, elemental): (Vec<_>, Vec<_>) =
            self.specifics.iter().partition(|it| !it.signature.is_elemental);
        for specific in plain.into_iter().chain(elemental) {
            let (signature, positional) = (&specific.signature, check::positional(&arguments));
            let place = specific.passed.map(|at| {
                // SAFETY: the signature outlives this call, and so does every use of the keyword.
                let name = unsafe { &*ptr::from_ref(signature.dummies[at].name.as_str()) };
                object.keyword = (at > positional).then_some(name);
                arguments.insert(at.min(positional), mem::replace(&mut object, Argument::absent()));
                at.min(positional)
            });
            match check_call(catalog, signature, &arguments, wanted, self.is_generic) {
                // SAFETY: the caller's promise.
                Ok(rank) => return unsafe { self.call_specific(specific, &mut arguments, rank) },
                Err(mismatch) => {
                    reasons.push(check::explain(catalog, signature, &arguments, wanted, mismatch))
                }
            }
            if let Some(place) = place {
                object = arguments.remove(place);
            }
        }
        Err(self.none_fits(reasons))
    }

    #[cold]
    fn refusal(&self, arguments: &[Argument], wanted: &Wanted) -> Error {
        let catalog = &self.linked.catalog;
        let reason = |Specific { signature, .. }: &Specific| {
            let mismatch =
                check_call(catalog, signature, arguments, wanted, self.is_generic).err()?;
            Some(check::explain(catalog, signature, arguments, wanted, mismatch))
        };
        self.none_fits(self.specifics.iter().filter_map(reason).collect())
    }

    fn none_fits(&self, reasons: Vec<Error>) -> Error {
        <[_; 1]>::try_from(reasons).map_or_else(
            |reasons| {
                let reasons: String =
                    reasons.iter().map(|reason| format!("\n  {reason}")).collect();
                error!(
                    ArgumentType,
                    "{}: no specific procedure takes these arguments:{reasons}", self.name
                )
            },
            |[reason]| reason,
        )
    }

    /// The procedures of a generic, or else this one.
    pub fn specifics(&self) -> Vec<Self> {
        let alone = |specific: &Specific| Self {
            linked: self.linked.clone(),
            name: specific.signature.name.clone(),
            specifics: vec![specific.clone()],
            is_generic: false,
        };
        self.specifics.iter().map(alone).collect()
    }

    fn only(&self) -> Result<&Specific> {
        match &self.specifics[..] {
            [only] => Ok(only),
            _ => Err(error!(ArgumentValue, "{} is generic; ask one of its `specifics`", self.name)),
        }
    }

    /// Its interface, for [`call_procedure`](crate::Emitter::call_procedure) in a JIT of your own.
    pub fn interface(&self) -> Result<Interface> {
        self.linked.catalog.interface(&self.only()?.signature, Purpose::User)
    }

    /// The address of its code, which is valid while its program lives.
    pub fn address(&self) -> Result<*const u8> {
        let Specific { signature, code, .. } = self.only()?;
        let code = if *code == 0 { address_of(&self.linked, signature)? } else { *code };
        Ok(ptr::with_exposed_provenance(code))
    }
}

impl fmt::Debug for Procedure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Procedure").field(&self.name).finish()
    }
}

impl fmt::Display for Procedure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.specifics.iter().map(|it| self.linked.catalog.printed(&it.signature));
        f.write_str(&each.collect::<Vec<_>>().join("\n"))
    }
}
