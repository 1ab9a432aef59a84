//! Snapshots that other threads read and drop while the table is written. `make test-races` runs
//! these under ThreadSanitizer.

use std::sync::mpsc::sync_channel;
use std::thread;

use super::grams::Shape;
use super::model::Pair;
use crate::{Effort, NO_CLOCK, Select, TopQuery, ValueKind};

/// Has two threads check snapshots against their maps, while `write` changes the table after each.
fn read_snapshots_during(pair: &mut Pair, rounds: usize, mut write: impl FnMut(&mut Pair, usize)) {
    thread::scope(|scope| {
        let readers = [(); 2].map(|()| {
            let (sender, snapshots) = sync_channel::<Pair>(1);
            scope.spawn(move || {
                for snapshot in snapshots {
                    snapshot.check_all();
                    let query = TopQuery {
                        count: 50,
                        select: Select::All,
                        order: None,
                    };
                    let top = snapshot.table.top(&query, NO_CLOCK, Effort::UNLIMITED);
                    assert_eq!(top.unwrap().unwrap().len(), snapshot.map.len().min(50));
                }
            });
            sender
        });
        for round in 0..rounds {
            readers[round % 2].send(pair.clone()).unwrap();
            write(pair, round);
        }
    });
    pair.check_all();
}

#[test]
fn snapshots_see_no_later_write() {
    for shape in [Shape::Unruly, Shape::Digits] {
        let mut pair = Pair::new(ValueKind::Int, shape, 1);
        pair.fill(20_000);
        read_snapshots_during(&mut pair, 8, |pair, _| (0..40).for_each(|_| pair.step()));
    }
}

#[test]
fn snapshots_outlive_the_vocabulary_that_they_were_taken_with() {
    let mut pair = Pair::new(ValueKind::Int, Shape::Phrases { topic: 0 }, 2);
    pair.fill(20_000);
    read_snapshots_during(&mut pair, 8, |pair, round| {
        let old: Vec<_> = pair.map.keys().take(10_000).cloned().collect();
        pair.remove(&old);
        pair.shape = Shape::Phrases {
            topic: round as u8 + 1,
        };
        pair.fill(20_000);
        pair.table.request_compaction();
        pair.settle();
    });
}
