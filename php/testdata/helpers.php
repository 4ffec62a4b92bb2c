<?php
// What the test applications share. The test puts this file and settings.json in the application's folder.

function setting($name)
{
    static $all;
    $all = $all ?? json_decode(file_get_contents(__DIR__ . '/settings.json'), true);
    return $all[$name];
}

/** Leaves a line for the test to read. */
function note(...$words)
{
    file_put_contents(__DIR__ . '/notes', implode(' ', $words) . "\n", FILE_APPEND | LOCK_EX);
}

/** Waits until the test has made a file. */
function await_file($name)
{
    while (!file_exists(__DIR__ . "/$name")) {
        usleep(10000);
    }
}
