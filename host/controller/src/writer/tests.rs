use tokio::time::sleep;

use super::*;

const CALL: Duration = Duration::from_millis(100);

/// A writer with one slot, and a log of the writes that it started. Its cluster is never called.
struct Bench {
    writer: Writer,
    term: Term,
    started: Arc<Mutex<Vec<(u32, u128)>>>,
    epoch: Instant,
}

impl Bench {
    fn leading_for(seconds: u64) -> Self {
        let cluster =
            Cluster::new(kube::Config::new("http://127.0.0.1:1".parse().unwrap())).unwrap();
        let writer = Writer::new(cluster, Arc::default(), "test".into(), 1);
        let epoch = Instant::now();
        Self {
            writer,
            term: Term::until(epoch + Duration::from_secs(seconds)),
            started: Arc::default(),
            epoch,
        }
    }

    fn submit(
        &self,
        id: u32,
        namespace: &str,
        priority: Priority,
        takes: Duration,
        result: Written,
    ) -> Ticket {
        let (started, epoch) = (self.started.clone(), self.epoch);
        let change = Change::new(async move {
            started.lock().push((id, epoch.elapsed().as_millis()));
            sleep(takes).await;
            result
        });
        self.writer
            .submit(&self.term, namespace, priority, change, &Notify::default())
    }

    fn scale(&self, id: u32, result: Written) -> Ticket {
        self.submit(id, "shop", Priority::Scale, CALL, result)
    }

    async fn order(&self) -> Vec<u32> {
        sleep(Duration::from_secs(30)).await;
        self.started.lock().iter().map(|&(id, _)| id).collect()
    }
}

fn refused(code: u16, retry_after: Option<u64>) -> Written {
    Err(CallError::Refused {
        code,
        message: String::new(),
        retry_after: retry_after.map(Duration::from_secs),
    })
}

#[tokio::test(start_paused = true)]
async fn counts_go_before_reports_and_events_and_namespaces_take_turns() {
    let bench = Bench::leading_for(60);
    let jobs = [
        (1, "a", Priority::Event),
        (2, "a", Priority::Event),
        (3, "a", Priority::Report),
        (4, "a", Priority::Scale),
        (5, "a", Priority::Scale),
        (6, "b", Priority::Scale),
    ];
    let _tickets = jobs.map(|(id, namespace, priority)| {
        bench.submit(id, namespace, priority, CALL, Ok(String::new()))
    });
    assert_eq!(bench.order().await, [1, 4, 6, 5, 3, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_call_is_cut_off_at_the_deadline_and_none_starts_after_it() {
    let bench = Bench::leading_for(2);
    let hung = bench.submit(
        1,
        "shop",
        Priority::Scale,
        Duration::from_secs(600),
        Ok(String::new()),
    );
    let late = bench.scale(2, Ok(String::new()));
    assert_eq!(bench.order().await, [1]);
    assert!(matches!(
        hung.take_result(),
        Some(Err(CallError::NoAnswer(_)))
    ));
    assert_eq!(late.take_result(), Some(Err(CallError::NotLeader)));
}

#[tokio::test(start_paused = true)]
async fn retry_after_pauses_every_write() {
    let bench = Bench::leading_for(60);
    let _tickets = [
        bench.scale(1, refused(429, Some(3))),
        bench.scale(2, Ok(String::new())),
    ];
    bench.order().await;
    assert_eq!(*bench.started.lock(), [(1, 0), (2, 3100)]);
}

#[tokio::test(start_paused = true)]
async fn a_newer_goal_replaces_one_that_is_queued() {
    let (bench, mut lane) = (Bench::leading_for(60), PendingWrite::default());
    let _ahead = bench.scale(0, Ok(String::new()));
    for goal in [1, 2, 2] {
        lane.pursue(goal, "7", |&goal| bench.scale(goal, Ok(String::new())));
    }
    assert_eq!(bench.order().await, [0, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_failing_goal_backs_off_and_a_newer_one_does_not_wait_for_it() {
    let (bench, mut lane) = (Bench::leading_for(600), PendingWrite::default());
    for _ in 0..6000 {
        lane.take_result();
        lane.pursue(1, "7", |&goal| bench.scale(goal, refused(500, None)));
        sleep(Duration::from_millis(10)).await;
    }
    assert!(
        (8..=12).contains(&bench.started.lock().len()),
        "{:?}",
        bench.started
    );
    sleep(CALL).await;
    lane.take_result();
    assert!(lane.trouble().is_some());
    lane.pursue(2, "7", |&goal| bench.scale(goal, Ok(String::new())));
    assert!(lane.is_busy());
}
