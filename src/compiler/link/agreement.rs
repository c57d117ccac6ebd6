//! Finds the calls that disagree with the definition of their procedure.

use std::collections::HashMap;

use crate::compiler::object::{Mention, Object};
use crate::diagnostic::{Diagnostic, Severity};
use crate::error::{Result, error};

/// Gives warnings for those that are allowed, and one error for all the others.
pub fn compare_calls(objects: &[Object], allows_all: bool) -> Result<Vec<Diagnostic>> {
    let definitions = objects.iter().flat_map(|object| &object.outlines.definitions);
    let definitions: HashMap<_, _> = definitions.map(|it| (&it.0.name, it)).collect();
    let line = |at: &Mention| format!("{}:{}", at.file, at.position.unwrap_or_default().0);
    let (mut warnings, mut faults) = (Vec::new(), Vec::new());
    for (call, given) in objects.iter().flat_map(|object| &object.outlines.calls) {
        let Some((definition, taken)) = definitions.get(&call.name) else { continue };
        let Some(found) = given.against(taken) else { continue };
        let (name, place) = (call.name.trim_start_matches("_QP"), line(definition));
        let text = format!("this call disagrees with `{name}` at {place}: {}", found.text);
        if allows_all || found.is_customary {
            let (file, position) = (Some(call.file.clone()), call.position.map(|it| (it.0, 1)));
            let (severity, printed) =
                (Severity::Warning, format!("{}: warning: {text}", line(call)));
            warnings.push(Diagnostic {
                file,
                position,
                severity,
                text,
                is_repeated: false,
                printed,
            });
        } else {
            faults.push(call.place(error!(InvalidProgram, "{text}")));
        }
    }
    let Some(all) = faults.into_iter().reduce(|all, next| all.followed_by(&next)) else {
        return Ok(warnings);
    };
    Err(all
        .followed_by(&error!(InvalidProgram, "With -fallow-argument-mismatch, these are warnings")))
}
