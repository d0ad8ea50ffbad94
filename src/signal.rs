//! Wakes those who wait for something in this thread's memory, so that nobody polls.

use std::cell::RefCell;

use futures::channel::oneshot;

#[derive(Default)]
pub struct Signal {
    listeners: RefCell<Vec<oneshot::Sender<()>>>,
}

impl Signal {
    pub fn notify(&self) {
        // A listener wakes when its sender is dropped.
        drop(self.listeners.take());
    }

    /// Ends at the first `notify` after this call, even if it is polled only later.
    pub fn next(&self) -> impl Future<Output = ()> + use<> {
        let (sender, receiver) = oneshot::channel();
        let mut listeners = self.listeners.borrow_mut();
        listeners.retain(|listener| !listener.is_canceled());
        listeners.push(sender);
        async { receiver.await.unwrap_or_default() }
    }

    /// Asks `condition` now and after each `notify`, until it gives a value.
    pub async fn until<T>(&self, mut condition: impl FnMut() -> Option<T>) -> T {
        loop {
            if let Some(value) = condition() {
                return value;
            }
            self.next().await;
        }
    }
}
