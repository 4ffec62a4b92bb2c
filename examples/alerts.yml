# Prometheus alerts to start from. docs/web.md describes the metrics.
groups:
  - name: errand
    rules:
      - alert: ErrandStoreDown
        expr: errand_store_up == 0
        for: 1m
        annotations:
          summary: The store does not answer.
      - alert: ErrandQueueHasNoWorker
        expr: errand_jobs{state="ready"} > 0 and ignoring(state) errand_queue_workers == 0
        for: 2m
        annotations:
          summary: Queue {{ $labels.queue }} has work and no worker.
      - alert: ErrandJobsWaitLong
        expr: errand_queue_wait_seconds > 600 and errand_queue_paused == 0
        for: 5m
        annotations:
          summary: A job of queue {{ $labels.queue }} has waited {{ $value | humanizeDuration }}.
      - alert: ErrandJobsFailedForGood
        expr: delta(errand_jobs{state="failed"}[15m]) > 0
        annotations:
          summary: The failed list of queue {{ $labels.queue }} grows.
      - alert: ErrandProgramKeepsFailing
        expr: errand_program_processes{state="failing"} > 0
        for: 5m
        annotations:
          summary: A supervised program keeps failing.
      - alert: ErrandLoopKeepsFailing
        expr: errand_loop_failures >= 3
        annotations:
          summary: Loop {{ $labels.loop }} keeps failing.
