//! This process's place among the servers of a repository. A command has one too, which stays as it began.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

#[derive(Default)]
pub struct Station {
    is_draining: AtomicBool,
    is_senior: AtomicBool,
    owns_the_working_folder: AtomicBool,
    busy: AtomicUsize,
    lack_of_folder: Mutex<Option<String>>,
}

/// A drain waits until this is dropped.
pub struct Busy(Arc<Station>);

impl Station {
    pub fn drain(&self) {
        self.is_draining.store(true, Ordering::SeqCst);
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::SeqCst)
    }

    pub fn is_idle(&self) -> bool {
        self.busy.load(Ordering::SeqCst) == 0
    }

    pub fn busy(self: &Arc<Self>) -> Busy {
        self.busy.fetch_add(1, Ordering::SeqCst);
        Busy(Arc::clone(self))
    }

    /// None once it drains.
    pub fn take_on_work(self: &Arc<Self>) -> Option<Busy> {
        Some(self.busy()).filter(|_| !self.is_draining())
    }

    /// Whether the duties that need only one server are this one's.
    pub fn is_senior(&self) -> bool {
        self.is_senior.load(Ordering::SeqCst)
    }

    /// Whether it is this one that adopts the working folder, and keeps it in step with its branch.
    pub fn owns_the_working_folder(&self) -> bool {
        self.owns_the_working_folder.load(Ordering::SeqCst)
    }

    /// Why this process's folder is not the working folder, if it is not.
    pub fn lack_of_folder(&self) -> Option<String> {
        self.lack_of_folder.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn assume(&self, is_senior: bool, owns_the_working_folder: bool, lack_of_folder: Option<String>) {
        self.is_senior.store(is_senior, Ordering::SeqCst);
        *self.lack_of_folder.lock().unwrap_or_else(PoisonError::into_inner) = lack_of_folder;
        self.owns_the_working_folder.store(owns_the_working_folder, Ordering::SeqCst);
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.busy.fetch_sub(1, Ordering::SeqCst);
    }
}
