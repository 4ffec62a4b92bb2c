<?php

namespace app\job;

require_once __DIR__ . '/../functions.php';

/** Runs the code that it was given. */
class Act
{
    public function fire($job, $code)
    {
        $this->bare($job, $code);
        $job->delete();
    }

    public function nothing($job)
    {
        $job->delete();
    }

    public function bare($job, $code)
    {
        eval("namespace App; $code;");
    }
}
