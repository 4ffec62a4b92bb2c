<?php

require_once APP_DIR . '/helpers.php';

$redis = setting('redis');
$redis = ['host' => $redis['host'], 'port' => $redis['port'], 'select' => $redis['database'], 'password' => '', 'timeout' => 0, 'persistent' => false];
if (!class_exists('think\queue\event\JobProcessing')) {
    return ['connector' => setting('connection'), 'default' => setting('queue'), 'expire' => setting('retryAfter')] + $redis;
}
$common = ['queue' => setting('queue'), 'retry_after' => setting('retryAfter')];
return [
    'default' => setting('connection'),
    'connections' => [
        'sync' => ['type' => 'sync'],
        'database' => ['type' => 'database', 'table' => 'jobs'] + $common,
        'redis' => ['type' => 'redis'] + $redis + $common,
    ],
    'failed' => ['type' => setting('keepFailed') ? 'database' : 'none', 'table' => 'failed_jobs'],
];
