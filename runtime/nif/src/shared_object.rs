//! `dlopen`, for embedded files too.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, c_void};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use beamc_sys::errno;
use beamc_sys::fs::{self, File, OpenMode};
use object::LittleEndian;
#[cfg(target_pointer_width = "32")]
use object::elf::FileHeader32 as Header;
#[cfg(target_pointer_width = "64")]
use object::elf::FileHeader64 as Header;
use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH};
use object::read::elf::{Dyn, FileHeader};
use parking_lot::Mutex;

pub struct SharedObject(NonNull<c_void>);

// SAFETY: the dynamic loader takes its handles from any thread.
unsafe impl Send for SharedObject {}
// SAFETY: as above.
unsafe impl Sync for SharedObject {}

impl SharedObject {
    /// The error is the dynamic loader's.
    pub fn open(path: &Path) -> Result<SharedObject, String> {
        SharedObject::open_within(path, &mut Vec::new())
    }

    /// `ancestors` are the embedded libraries that are waiting for this one.
    fn open_within(path: &Path, ancestors: &mut Vec<PathBuf>) -> Result<SharedObject, String> {
        if let Some(real) = fs::real_path(path) {
            return SharedObject::open_real(&real);
        }
        let shown = path.display().to_string();
        let failed = |error| format!("{shown}: cannot open shared object file: {error}");
        let bytes = fs::read(path).map_err(failed)?;
        // The loader cannot see the embedded tree, but it does reuse what is loaded by that name.
        ancestors.push(path.to_owned());
        let mut needed = embedded_dependencies(path, &bytes).unwrap_or_default();
        needed.retain(|library| !ancestors.contains(library));
        let _needed: Vec<_> = (needed.iter())
            .map(|library| SharedObject::open_within(library, ancestors))
            .collect::<Result<_, _>>()?;
        ancestors.pop();
        let copy = copy_in_memory(path, &bytes).map_err(failed)?;
        if !Path::new(&copy).exists() {
            return Err(format!("{shown}: an embedded library cannot be loaded without /proc"));
        }
        SharedObject::open_real(copy.as_ref()).map_err(|error| error.replace(&copy, &shown))
    }

    fn open_real(path: &Path) -> Result<SharedObject, String> {
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the path is a C string. Running the library's code is what the program asked for.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
        NonNull::new(handle).map(SharedObject).ok_or_else(last_error)
    }

    pub fn symbol(&self, name: &CStr) -> Result<NonNull<c_void>, String> {
        // SAFETY: the handle is open.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) }).ok_or_else(last_error)
    }

    pub fn leak(self) -> *mut c_void {
        std::mem::ManuallyDrop::new(self).0.as_ptr()
    }
}

impl Drop for SharedObject {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and whatever can call into the library holds this.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}

pub fn last_error() -> String {
    // SAFETY: the result is null or a C string, which lasts until this thread's next call.
    let text = unsafe { libc::dlerror().as_ref().map(|text| CStr::from_ptr(text)) };
    text.unwrap_or(c"unknown error").to_string_lossy().into_owned()
}

/// The name of a file in memory with these bytes. The loader tells libraries apart by name, and may
/// keep one after it is closed, so each file keeps its descriptor for good.
fn copy_in_memory(path: &Path, bytes: &[u8]) -> errno::Result<String> {
    static COPIES: Mutex<BTreeMap<(PathBuf, u64), File>> = Mutex::new(BTreeMap::new());
    let key = (path.to_owned(), BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes));
    let opened = File::open(path, OpenMode { read: true, ..OpenMode::default() })?;
    let mut copies = COPIES.lock();
    Ok(format!("/proc/self/fd/{}", copies.entry(key).or_insert(opened).descriptor()?.as_raw_fd()))
}

/// The libraries that this one needs and that its search path finds relative to `$ORIGIN`.
fn embedded_dependencies(path: &Path, bytes: &[u8]) -> Option<Vec<PathBuf>> {
    let sections = Header::parse(bytes).ok()?.sections(LittleEndian, bytes).ok()?;
    let (entries, strings) = sections.dynamic(LittleEndian, bytes).ok()??;
    let strings = sections.strings(LittleEndian, bytes, strings).ok()?;
    let texts = |tag| {
        let tagged = entries.iter().filter(move |entry| entry.tag32(LittleEndian) == Some(tag));
        tagged.filter_map(|entry| entry.string(LittleEndian, strings).ok())
    };
    let origin = path.parent()?.as_os_str().as_bytes();
    let directories: Vec<_> = (texts(DT_RUNPATH).chain(texts(DT_RPATH)))
        .flat_map(|list| list.split(|&byte| byte == b':'))
        .filter_map(|entry| entry.strip_prefix(b"$ORIGIN").or(entry.strip_prefix(b"${ORIGIN}")))
        .map(|rest| [origin, rest, b"/"].concat())
        .collect();
    let find = |name: &[u8]| {
        let within = |directory: &Vec<u8>| OsStr::from_bytes(&[directory, name].concat()).into();
        directories.iter().map(within).find(|path: &PathBuf| fs::info(path, true).is_ok())
    };
    Some(texts(DT_NEEDED).filter_map(find).collect())
}
