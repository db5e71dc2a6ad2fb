//! Tasks that wait for each other and for slots, played once with given durations.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Clone, Debug, Default)]
pub struct Network {
    pub tasks: Vec<Task>,
    /// The slots of each lane. A lane is a pool, or a warehouse that has room for one writer.
    pub lanes: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Task {
    /// The tasks that wait for this one.
    pub next: Vec<usize>,
    /// It takes a slot in each.
    pub lanes: Vec<usize>,
    /// It has its slots already, whatever it waits for.
    pub is_running: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub not_before: f64,
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Played {
    pub start: f64,
    pub end: f64,
    /// The task whose slot it had to wait for.
    pub relieved: Option<usize>,
}

pub struct Play {
    pub tasks: Vec<Played>,
    /// Each task comes after all that it waited for.
    pub order: Vec<usize>,
}

struct Player<'a> {
    network: &'a Network,
    timings: &'a [Timing],
    played: Vec<Played>,
    free: Vec<i64>,
    /// For each lane, lowest index first, as the dispatcher has it.
    queues: Vec<BinaryHeap<Reverse<usize>>>,
    /// A time's bits, which sort as it does; whether the task becomes ready then, or ends; and the task.
    agenda: BinaryHeap<Reverse<(u64, bool, usize)>>,
}

impl Network {
    pub fn play(&self, timings: &[Timing]) -> Play {
        let mut awaited = vec![0_u32; self.tasks.len()];
        self.tasks.iter().flat_map(|task| &task.next).for_each(|next| awaited[*next] += 1);
        let mut player = Player {
            network: self,
            timings,
            played: vec![Played::default(); self.tasks.len()],
            free: self.lanes.iter().map(|slots| i64::from(*slots)).collect(),
            queues: vec![BinaryHeap::new(); self.lanes.len()],
            agenda: BinaryHeap::new(),
        };
        for (index, task) in self.tasks.iter().enumerate() {
            if task.is_running {
                player.start(index, 0.0, None);
            } else if awaited[index] == 0 {
                player.release(index, 0.0);
            }
        }
        let mut order = Vec::with_capacity(self.tasks.len());
        while let Some(Reverse((bits, becomes_ready, index))) = player.agenda.pop() {
            let now = f64::from_bits(bits);
            if becomes_ready {
                player.admit(index, now, None);
                continue;
            }
            order.push(index);
            for &next in &self.tasks[index].next {
                awaited[next] -= 1;
                if awaited[next] == 0 && !self.tasks[next].is_running {
                    player.release(next, now);
                }
            }
            player.hand_over(index, now);
        }
        Play { tasks: player.played, order }
    }
}

impl Player<'_> {
    fn release(&mut self, task: usize, now: f64) {
        let not_before = self.timings[task].not_before;
        self.agenda.push(Reverse((if not_before > now { not_before } else { now }.to_bits(), true, task)));
    }

    fn admit(&mut self, task: usize, now: f64, relieved: Option<usize>) {
        match self.network.tasks[task].lanes.iter().find(|lane| self.free[**lane] <= 0) {
            Some(full) => self.queues[*full].push(Reverse(task)),
            None => self.start(task, now, relieved),
        }
    }

    fn start(&mut self, task: usize, start: f64, relieved: Option<usize>) {
        self.network.tasks[task].lanes.iter().for_each(|lane| self.free[*lane] -= 1);
        let end = start + self.timings[task].seconds;
        self.played[task] = Played { start, end, relieved };
        self.agenda.push(Reverse((end.to_bits(), false, task)));
    }

    fn hand_over(&mut self, ended: usize, now: f64) {
        let lanes = &self.network.tasks[ended].lanes;
        lanes.iter().for_each(|lane| self.free[*lane] += 1);
        for &lane in lanes {
            while self.free[lane] > 0
                && let Some(Reverse(task)) = self.queues[lane].pop()
            {
                self.admit(task, now, Some(ended));
            }
        }
    }
}

impl Play {
    pub fn end(&self) -> f64 {
        self.tasks.iter().map(|task| task.end).fold(0.0, f64::max)
    }

    /// How much later each task could end without the whole ending later, if slots changed hands as they did here.
    pub fn slack(&self, network: &Network) -> Vec<f64> {
        let mut latest = vec![self.end(); self.tasks.len()];
        let latest_start = |latest: &[f64], task: usize| latest[task] - (self.tasks[task].end - self.tasks[task].start);
        for &task in self.order.iter().rev() {
            latest[task] =
                network.tasks[task].next.iter().map(|next| latest_start(&latest, *next)).fold(latest[task], f64::min);
            if let Some(relieved) = self.tasks[task].relieved {
                latest[relieved] = latest[relieved].min(latest_start(&latest, task));
            }
        }
        latest.iter().zip(&self.tasks).map(|(latest, task)| (latest - task.end).max(0.0)).collect()
    }
}
