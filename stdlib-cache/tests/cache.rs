//! The cache as builds use it: together, interrupted, and on a disk that loses data.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use beamc_stdlib_cache::{Cache, Entry, Error, Info};

const KEY: &[u8] = &[0xab, 0x01];

fn fetch(cache: &Cache, builds: &AtomicUsize) -> Entry {
    let build = || {
        builds.fetch_add(1, Ordering::Relaxed);
        Ok::<_, Error>(vec![("code.o".into(), b"code".into()), ("summary".into(), b"text".into())])
    };
    cache.get_or_build(KEY, build).unwrap()
}

#[test]
fn concurrent_builds_make_an_entry_once() {
    let directory = tempfile::tempdir().unwrap();
    let builds = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let cache = Cache::open(directory.path()).unwrap();
                let entry = fetch(&cache, &builds);
                assert_eq!(entry.names(), ["code.o", "summary"]);
                assert_eq!(entry.read("code.o").unwrap(), b"code");
            });
        }
    });
    assert_eq!(builds.into_inner(), 1);
}

#[test]
fn a_damaged_entry_is_built_again() {
    let damages: [fn(&Entry); 5] = [
        |entry| {
            let directory = entry.path("code.o").parent().unwrap().to_owned();
            fs::remove_dir_all(&directory).and_then(|()| fs::write(directory, "")).unwrap();
        },
        |entry| fs::write(entry.path("code.o"), "cods").unwrap(),
        |entry| fs::remove_file(entry.path("summary")).unwrap(),
        |entry| fs::write(entry.path(".manifest"), "").unwrap(),
        |entry| {
            let manifest = fs::read_to_string(entry.path(".manifest")).unwrap();
            fs::write(entry.path(".manifest"), manifest.split_inclusive('\n').next().unwrap())
                .unwrap();
        },
    ];
    let directory = tempfile::tempdir().unwrap();
    let cache = Cache::open(directory.path()).unwrap();
    let builds = AtomicUsize::new(0);
    for damage in damages {
        damage(&fetch(&cache, &builds));
        assert!(cache.get(KEY).is_none());
    }
    assert_eq!(fetch(&cache, &builds).read("code.o").unwrap(), b"code");
    assert_eq!(builds.into_inner(), damages.len() + 1);
}

#[test]
fn a_failed_build_leaves_no_entry() {
    let directory = tempfile::tempdir().unwrap();
    let cache = Cache::open(directory.path()).unwrap();
    assert!(cache.get_or_build(KEY, || Err(Error::NoDirectory)).is_err());
    assert_eq!(cache.info().unwrap(), Info::default());
}

#[test]
fn what_an_interrupted_build_left_goes_once_no_build_is_running() {
    let directory = tempfile::tempdir().unwrap();
    let running = Cache::open(directory.path()).unwrap();
    let draft = running.scratch_directory().join("draft");
    fs::create_dir(&draft).unwrap();
    Cache::open(directory.path()).unwrap();
    assert!(draft.exists());
    drop(running);
    Cache::open(directory.path()).unwrap();
    assert!(!draft.exists());
}

#[test]
fn cleaning_removes_entries_and_nothing_else() {
    let directory = tempfile::tempdir().unwrap();
    let own = ["notes.txt", "work/notes.txt", "entries/mine/notes.txt", "lock"];
    for path in own.map(|name| directory.path().join(name)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "mine").unwrap();
    }
    let cache = Cache::open(directory.path()).unwrap();
    fetch(&cache, &AtomicUsize::new(0));
    assert_eq!(cache.clean().unwrap().entries, 1);
    assert!(Cache::open(directory.path()).unwrap().get(KEY).is_none());
    for name in own {
        assert_eq!(fs::read(directory.path().join(name)).unwrap(), b"mine");
    }
}

/// Adds an entry of a little over 1,000 bytes for each key.
fn fill(cache: &Cache, keys: impl IntoIterator<Item = u8>) {
    for key in keys {
        let build = || Ok::<_, Error>(vec![("code.o".into(), vec![key; 1000])]);
        cache.get_or_build(&[key], build).unwrap();
    }
}

#[test]
fn the_least_recently_used_entries_go_first() {
    let directory = tempfile::tempdir().unwrap();
    let open = || Cache::open(directory.path()).unwrap().with_limit(3500);
    let cache = open();
    fill(&cache, 0..3);
    assert_eq!(cache.trim_if_idle().unwrap().entries, 0);
    let cache = open();
    cache.get(&[0]).unwrap();
    fill(&cache, 3..5);
    assert_eq!(cache.trim_if_idle().unwrap().entries, 2);
    let cache = open();
    assert_eq!((0..5).filter(|&key| cache.get(&[key]).is_some()).collect::<Vec<_>>(), [0, 3, 4]);
}

#[test]
fn nothing_is_evicted_under_a_running_build() {
    let directory = tempfile::tempdir().unwrap();
    let open = || Cache::open(directory.path()).unwrap().with_limit(0);
    let (running, ending) = (open(), open());
    fill(&running, 0..2);
    assert_eq!(ending.trim_if_idle().unwrap().entries, 0);
    assert!(running.get(&[0]).is_some());
    assert_eq!(running.trim_if_idle().unwrap().entries, 2);
}

#[test]
fn entries_that_the_ledger_has_lost_still_count() {
    let directory = tempfile::tempdir().unwrap();
    let cache = Cache::open(directory.path()).unwrap().with_limit(2500);
    fill(&cache, 0..2);
    fs::remove_file(directory.path().join("size")).unwrap();
    fill(&cache, [2]);
    assert_eq!(cache.trim_if_idle().unwrap().entries, 1);
}
