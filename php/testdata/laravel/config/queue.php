<?php

$common = ['queue' => setting('queue'), 'retry_after' => setting('retryAfter')];

return [
    'default' => setting('connection'),
    'connections' => [
        'sync' => ['driver' => 'sync'],
        'database' => ['driver' => 'database', 'table' => 'jobs'] + $common,
        'redis' => ['driver' => 'redis', 'connection' => 'default'] + $common,
    ],
    'failed' => ['driver' => setting('keepFailed') ? 'database-uuids' : 'null', 'database' => 'main', 'table' => 'failed_jobs'],
    'batching' => ['database' => 'main', 'table' => 'job_batches'],
];
