//! The manual's claims about the source and about itself.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::support::{Outcome, Suite};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn register(suite: &mut Suite) {
    tests!(suite, []: modules_use_only_those_above_them, links_lead_somewhere, every_page_is_a_doctest);
}

pub fn files(path: PathBuf) -> Outcome<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path]);
    }
    let nested = fs::read_dir(path)?.map(|entry| files(entry?.path()));
    Ok(nested.collect::<Outcome<Vec<_>>>()?.concat())
}

fn modules_use_only_those_above_them() -> Outcome {
    let manual = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md"))?;
    let rows = manual
        .lines()
        .skip_while(|line| !line.starts_with("| Module"))
        .take_while(|line| !line.is_empty());
    let names = rows
        .filter_map(|row| row.split('|').nth(1))
        .flat_map(|cell| cell.split('`').skip(1).step_by(2));
    let layers: Vec<_> = names.filter(|name| !name.starts_with("bin/")).collect();
    let first_with_cranelift = layers.iter().position(|layer| *layer == "clif").ok_or("no clif")?;
    for (level, layer) in layers.iter().enumerate() {
        let directory = Path::new(ROOT).join("src").join(layer);
        let path = if directory.is_dir() { directory } else { directory.with_extension("rs") };
        // The four in the first row may use each other.
        let below = layers[(level + 1).max(4)..].iter().map(|name| format!("crate::{name}::"));
        let banned: Vec<_> =
            below.chain((level < first_with_cranelift).then(|| "cranelift_".into())).collect();
        for file in files(path)? {
            let source = fs::read_to_string(&file)?;
            let mut code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
            let breach = code.find(|line| banned.iter().any(|name| line.contains(name)));
            assert_eq!(breach, None, "in {}", file.display());
        }
    }
    Ok(())
}

fn links_lead_somewhere() -> Outcome {
    let mut pages = files(Path::new(ROOT).join("docs"))?;
    pages.extend(["README.md", "runtime-sigs/README.md"].map(|page| Path::new(ROOT).join(page)));
    for page in pages.iter().filter(|page| page.extension().is_some_and(|end| end == "md")) {
        for rest in fs::read_to_string(page)?.split("](").skip(1) {
            let link = rest.split([')', '#']).next().unwrap_or_default();
            let found = link.starts_with("https://") || page.with_file_name(link).exists();
            assert!(found, "{} links to {link}", page.display());
        }
    }
    Ok(())
}

fn every_page_is_a_doctest() -> Outcome {
    let (docs, listed) = (Path::new(ROOT).join("docs"), include_str!("../../../src/manual.rs"));
    for page in files(docs.clone())? {
        let name = format!("\"{}\"", page.strip_prefix(&docs)?.display());
        assert!(!name.ends_with(".md\"") || listed.contains(&name), "src/manual.rs lacks {name}");
    }
    Ok(())
}
