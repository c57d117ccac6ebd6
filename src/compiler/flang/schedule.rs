//! Runs Flang on each source once those that make its modules are done, on all cores.
//!
//! The order comes from a scan. Where that has missed a module, the run fails and names it, and
//! another pass knows better. A run whose inputs have not changed is not repeated.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::{panic, thread};

use super::modules::{Contents, Leftovers};
use super::session::{Input, Request, Run};
use crate::error::{Result, error};

/// Starting Flang costs as much as this many bytes of source.
const RUN_BYTES: usize = 8 << 10;

pub struct Job {
    request: Request,
    /// What the scan showed, and what runs have shown since.
    pub makes: BTreeSet<String>,
    pub uses: BTreeSet<String>,
    is_doubted: bool,
    /// `None` if one that it needs has failed, or it is in a cycle.
    pub run: Option<Run>,
}

impl Job {
    pub fn new(request: Request) -> Self {
        let (makes, uses) = (request.scan.makes.clone(), request.scan.uses.clone());
        Self { request, makes, uses, is_doubted: false, run: None }
    }

    pub fn name(&self) -> &str {
        &self.request.file.name
    }
}

type Ready<'r> = dyn Fn(&Input) + Sync + 'r;

#[derive(Clone)]
enum State {
    Waiting,
    Running,
    /// With the modules that it could see, and those that it made.
    Done(Contents),
    Failed,
}

/// For each job, those that make a module that it uses.
pub fn needs(jobs: &[Job]) -> Vec<BTreeSet<usize>> {
    let mut makers = BTreeMap::<_, Vec<_>>::new();
    for (at, job) in jobs.iter().enumerate() {
        job.makes.iter().for_each(|name| makers.entry(name).or_default().push(at));
    }
    let of = |(at, job): (usize, &Job)| {
        let all = job.uses.iter().filter_map(|name| makers.get(name)).flatten();
        all.copied().filter(|other| *other != at).collect()
    };
    jobs.iter().enumerate().map(of).collect()
}

/// Some jobs that each need the next, and the last the first, among those that one leads to.
pub fn cycle_from(
    needs: &[BTreeSet<usize>],
    start: usize,
    is_stuck: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let mut path = vec![start];
    while let Some(next) = needs[path[path.len() - 1]].iter().copied().find(|it| is_stuck(*it)) {
        if let Some(first) = path.iter().position(|it| *it == next) {
            return path.split_off(first);
        }
        path.push(next);
    }
    Vec::new()
}

pub fn run_all(
    jobs: &mut [Job],
    leftovers: &Leftovers,
    ready: &Ready,
    progress: &(dyn Fn(usize) + Sync),
) -> Result<()> {
    // Each pass puts at least one more source right, unless two make the same module.
    for _ in 0..3 * jobs.len() + 1 {
        pass(jobs, leftovers, ready, progress)?;
        if !learn(jobs, leftovers) {
            return Ok(());
        }
    }
    Err(error!(
        InvalidProgram,
        "the sources' modules do not settle; does more than one define the same?"
    ))
}

/// Whether the runs have shown anything that calls for another pass.
fn learn(jobs: &mut [Job], leftovers: &Leftovers) -> bool {
    let (before, mut was_left) = (needs(jobs), false);
    for job in jobs.iter_mut() {
        let Some(run) = &job.run else { continue };
        if run.has_succeeded {
            let made = run.made.keys().cloned().collect();
            was_left |=
                job.makes.symmetric_difference(&made).any(|name| leftovers.first(name).is_some());
            job.makes = made;
        }
        // As in "Cannot parse module file for submodule 'b' of module 'a'".
        let missing =
            run.input.diagnostics.iter().filter_map(|it| it.text.split_once("module file for "));
        for (_, names) in missing {
            let names = names.split(": ").next().unwrap_or_default().split('\'').skip(1).step_by(2);
            job.uses.insert(
                names.collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join("-") + ".mod",
            );
        }
    }
    was_left || needs(jobs) != before || doubt_cycles(jobs)
}

/// Forgets the scanned uses of the jobs in a cycle, since the preprocessor may drop some. Runs then
/// show which are real. Says whether there were any.
fn doubt_cycles(jobs: &mut [Job]) -> bool {
    let needs = needs(jobs);
    let is_stuck: Vec<_> = jobs.iter().map(|job| job.run.is_none()).collect();
    let doubted = (0..jobs.len())
        .filter(|at| is_stuck[*at])
        .flat_map(|at| cycle_from(&needs, at, |it| is_stuck[it]));
    let mut has_changed = false;
    for at in doubted.collect::<BTreeSet<_>>() {
        if !std::mem::replace(&mut jobs[at].is_doubted, true) {
            jobs[at].uses.clear();
            has_changed = true;
        }
    }
    has_changed
}

fn pass(
    jobs: &mut [Job],
    leftovers: &Leftovers,
    ready: &Ready,
    progress: &(dyn Fn(usize) + Sync),
) -> Result<()> {
    let needs = needs(jobs);
    let order = by_urgency(jobs, &needs);
    // An outdated file must not stand in for a module of the sources, so an empty one hides it.
    let outdated =
        jobs.iter().flat_map(|job| &job.makes).filter(|name| leftovers.first(name).is_some());
    let outdated: BTreeSet<_> = outdated.cloned().collect();
    let (states, changed) = (Mutex::new(vec![State::Waiting; jobs.len()]), Condvar::new());
    let (count, finished) = (jobs.len(), AtomicUsize::new(0));
    let jobs: Vec<_> = jobs.iter_mut().map(|job| Mutex::new((job.run.take(), job))).collect();

    let work = || -> Result<()> {
        loop {
            let mut all = states.lock().unwrap_or_else(PoisonError::into_inner);
            let at = loop {
                match next(&order, &all, &needs) {
                    Some(at) => break at,
                    None if !all.iter().any(|it| matches!(it, State::Running)) => return Ok(()),
                    None => all = changed.wait(all).unwrap_or_else(PoisonError::into_inner),
                }
            };
            all[at] = State::Running;
            let (mut visible, mut is_blocked) = (Contents::new(), false);
            for other in &needs[at] {
                match &all[*other] {
                    State::Done(modules) => visible.extend(modules.clone()),
                    state => is_blocked |= matches!(state, State::Failed),
                }
            }
            drop(all);

            // Whatever happens, the other threads must hear that this job is over.
            let mut ending =
                Ending { states: &states, changed: &changed, at, state: State::Failed };
            let (earlier, job) = &mut *jobs[at].lock().unwrap_or_else(PoisonError::into_inner);
            if !is_blocked {
                visible.retain(|name, _| !job.makes.contains(name));
                let hidden = outdated.iter().filter(|name| !job.makes.contains(*name));
                let mut given: Contents = hidden.map(|name| (name.clone(), [].into())).collect();
                given.extend(visible.clone());
                let mut request = job.request.clone();
                (request.makes, request.modules) = (job.makes.clone(), given);
                let earlier = earlier.take().filter(|run| request.is_answered_by(run));
                let is_new = earlier.is_none();
                let run = job.run.insert(earlier.map_or_else(|| request.run(), Ok)?);
                if run.has_succeeded {
                    visible.extend(run.made.clone());
                    ending.state = State::Done(visible);
                    drop(ending);
                    is_new.then(|| ready(&run.input));
                }
            }
            progress(finished.fetch_add(1, Ordering::Relaxed) + 1);
        }
    };
    let helpers = if count > 1 {
        thread::available_parallelism().map_or(1, usize::from).min(count) - 1
    } else {
        0
    };
    thread::scope(|scope| {
        let helpers: Vec<_> =
            (0..helpers).flat_map(|_| thread::Builder::new().spawn_scoped(scope, work)).collect();
        let own = work();
        helpers
            .into_iter()
            .map(|it| it.join().unwrap_or_else(|it| panic::resume_unwind(it)))
            .fold(own, Result::and)
    })
}

/// The jobs, by the bytes of source in the longest chain that waits for each.
fn by_urgency(jobs: &[Job], needs: &[BTreeSet<usize>]) -> Vec<usize> {
    let own = |at: usize| jobs[at].request.file.text.len() + RUN_BYTES;
    let (mut chains, mut users) = (Vec::from_iter((0..jobs.len()).map(own)), vec![0; jobs.len()]);
    needs.iter().flatten().for_each(|at| users[*at] += 1);
    let mut known: Vec<_> = (0..jobs.len()).filter(|at| users[*at] == 0).collect();
    while let Some(user) = known.pop() {
        for &at in &needs[user] {
            (chains[at], users[at]) = (chains[at].max(own(at) + chains[user]), users[at] - 1);
            known.extend((users[at] == 0).then_some(at));
        }
    }
    let mut order = Vec::from_iter(0..jobs.len());
    order.sort_by_key(|at| std::cmp::Reverse(chains[*at]));
    order
}

/// A job that can start.
fn next(order: &[usize], states: &[State], needs: &[BTreeSet<usize>]) -> Option<usize> {
    let is_over = |at: &usize| matches!(states[*at], State::Done(_) | State::Failed);
    (order.iter().copied())
        .find(|at| matches!(states[*at], State::Waiting) && needs[*at].iter().all(is_over))
}

struct Ending<'a> {
    states: &'a Mutex<Vec<State>>,
    changed: &'a Condvar,
    at: usize,
    state: State,
}

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        let mut states = self.states.lock().unwrap_or_else(PoisonError::into_inner);
        states[self.at] = std::mem::replace(&mut self.state, State::Failed);
        self.changed.notify_all();
    }
}
