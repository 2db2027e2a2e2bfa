//! Checks that what the manual points to exists: its links, and the messages that it quotes.

use std::fs::{read_dir, read_to_string};
use std::path::{Path, PathBuf};

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
    files
}

/// The text of a page without its fenced blocks.
fn prose_of(page: &Path) -> String {
    read_to_string(page).unwrap().split("\n```").step_by(2).collect()
}

/// The anchor that GitHub gives to a heading.
fn anchor_of(heading: &str) -> String {
    let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    title.chars().filter(|letter| letter.is_alphanumeric() || "-_".contains(*letter)).collect()
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    let is_anchor = |line: &str| line.starts_with('#') && anchor_of(line) == anchor;
    target.exists() && (anchor.is_empty() || prose_of(&target).lines().any(is_anchor))
}

#[test]
fn every_link_of_the_manual_resolves() {
    let mut pages = files_under(&Path::new(CHECKOUT).join("docs"), "md");
    pages.push(Path::new(CHECKOUT).join("README.md"));
    let (mut checked, mut broken) = (0, Vec::new());
    for page in &pages {
        let prose = prose_of(page);
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            checked += 1;
            if !resolves(page, link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(checked > 100 && broken.is_empty(), "of {checked} links: {broken:#?}");
}

#[test]
fn troubleshooting_quotes_messages_that_the_source_has() {
    let checkout = Path::new(CHECKOUT);
    let mut source = String::new();
    for folder in ["core/src", "selfprof/src"] {
        for file in files_under(&checkout.join(folder), "rs") {
            let text = read_to_string(file).unwrap();
            // A backslash at the end of a line continues a string on the next.
            let has_string = |line: &&str| line.contains('"') || line.ends_with('\\');
            let code = text.lines().map(str::trim_start).filter(|line| !line.starts_with("//"));
            let lines = code.filter(has_string);
            source.extend(lines.map(|line| line.strip_suffix('\\').unwrap_or(line)));
        }
    }
    let page = prose_of(&checkout.join("docs/troubleshooting.md"));
    let first_cells = page.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    let quotes: Vec<_> = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    let is_in_source = |quote: &str| quote.split('…').all(|words| source.contains(words));
    let outdated: Vec<_> = quotes.iter().filter(|quote| !is_in_source(quote)).collect();
    assert!(quotes.len() > 50 && outdated.is_empty(), "of {}: {outdated:#?}", quotes.len());
}
