<?php

require_once APP_DIR . '/helpers.php';

$sql = setting('sql') + ['host' => '', 'port' => '', 'username' => '', 'password' => '', 'charset' => 'utf8'];
$main = ['type' => $sql['driver'], 'hostname' => $sql['host'], 'hostport' => $sql['port'], 'prefix' => setting('prefix')] + $sql;
if (!class_exists('think\queue\event\JobProcessing')) {
    return $main;
}
return ['default' => 'main', 'connections' => ['main' => $main, 'tenant' => ['type' => 'sqlite', 'database' => ':memory:']]];
