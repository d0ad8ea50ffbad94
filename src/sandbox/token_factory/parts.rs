//! An upload in several files, as Cloudflare lets a Durable Object send at most 100 MiB in one request.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Poll, ready};

use bytes::Bytes;
use futures::stream::{self, Fuse};
use futures::{Stream, StreamExt};

use crate::sandbox::http::Broken;
use crate::sandbox::{ByteStream, UploadId};
use crate::text::{quote, quote_all};

pub const PART_BYTES: usize = 96 << 20;
/// Between the files' ids in an `UploadId`.
const SEPARATOR: &str = ",";

/// Hands out a stream in pieces, and holds no more of it than one chunk.
pub struct Parts(Rc<RefCell<Rest>>);

struct Rest {
    held: Bytes,
    later: Fuse<ByteStream>,
}

impl Rest {
    /// `Ok(false)` at the end of the stream.
    fn poll_fill(&mut self, context: &mut std::task::Context) -> Poll<Result<bool, Broken>> {
        while self.held.is_empty() {
            match ready!(Pin::new(&mut self.later).poll_next(context)) {
                Some(chunk) => self.held = chunk?,
                None => return Poll::Ready(Ok(false)),
            }
        }
        Poll::Ready(Ok(true))
    }
}

impl Parts {
    pub fn new(body: ByteStream) -> Self {
        Self(Rc::new(RefCell::new(Rest { held: Bytes::new(), later: body.fuse() })))
    }

    pub fn next(&self, most_bytes: usize) -> ByteStream {
        let (rest, mut room) = (Rc::clone(&self.0), most_bytes);
        let part = stream::poll_fn(move |context| {
            let mut rest = rest.borrow_mut();
            if !ready!(rest.poll_fill(context))? || room == 0 {
                return Poll::Ready(None);
            }
            let length = rest.held.len().min(room);
            room -= length;
            Poll::Ready(Some(Ok(rest.held.split_to(length))))
        });
        part.boxed_local()
    }

    /// Once a part has been read to its end.
    pub fn has_more(&self) -> bool {
        !self.0.borrow().held.is_empty()
    }
}

pub fn upload_of(files: &[String]) -> UploadId {
    UploadId(files.join(SEPARATOR))
}

/// The id of the file to place at each path, and the shell commands that then make each upload whole.
pub fn placed(uploads: &BTreeMap<String, UploadId>) -> (BTreeMap<String, &str>, String) {
    let (mut files, mut joining) = (BTreeMap::new(), String::new());
    for (path, upload) in uploads {
        let ids: Vec<&str> = upload.0.split(SEPARATOR).collect();
        let later: Vec<String> = (1..ids.len()).map(|number| format!("{path}.{number}")).collect();
        if !later.is_empty() {
            joining += &format!("cat {0} >>{1} && rm {0} || exit 125\n", quote_all(&later), quote(path));
        }
        files.extend([path.clone()].into_iter().chain(later).zip(ids));
    }
    (files, joining)
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;
    use futures::executor::block_on;
    use proptest::prelude::*;

    use super::*;

    fn cut(chunks: Vec<Result<Bytes, Broken>>, most_bytes: usize) -> Result<Vec<Vec<u8>>, Broken> {
        let (parts, mut all) = (Parts::new(stream::iter(chunks).boxed_local()), Vec::new());
        while all.is_empty() || parts.has_more() {
            all.push(block_on(parts.next(most_bytes).map_ok(Vec::from).try_concat())?);
        }
        Ok(all)
    }

    proptest! {
        #![proptest_config(crate::text::seeded(200))]
        #[test]
        fn the_fewest_parts_hold_the_whole_and_an_error_breaks_one(
            chunks in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..9), 0..9),
            most_bytes in 1_usize..9,
        ) {
            let sent = || chunks.iter().map(|chunk| Ok(chunk.clone().into()));
            let (parts, whole) = (cut(sent().collect(), most_bytes).unwrap(), chunks.concat());
            prop_assert_eq!(parts.len(), whole.len().div_ceil(most_bytes).max(1));
            prop_assert!(parts.concat() == whole && parts.iter().all(|part| part.len() <= most_bytes));
            prop_assert!(cut(sent().chain([Err(Broken(String::new()))]).collect(), most_bytes).is_err());
        }
    }

    #[test]
    fn only_an_upload_of_several_files_is_joined() {
        let ids = ["x", "y", "z"].map(str::to_owned);
        let uploads = [("/a".to_owned(), upload_of(&ids)), ("/b".to_owned(), upload_of(&ids[..1]))].into();
        let (files, joining) = placed(&uploads);
        let files: Vec<_> = files.iter().map(|(path, id)| (path.as_str(), *id)).collect();
        assert_eq!(files, [("/a", "x"), ("/a.1", "y"), ("/a.2", "z"), ("/b", "x")]);
        assert_eq!(joining.replace('\'', ""), "cat /a.1 /a.2 >>/a && rm /a.1 /a.2 || exit 125\n");
    }
}
