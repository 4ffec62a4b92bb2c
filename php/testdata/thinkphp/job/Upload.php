<?php

namespace app\job;

use think\queue\Job;

require_once __DIR__ . '/../functions.php';

/** Slow work behind a button: it uses its company's database, gets two tries, and has a callback. */
class Upload
{
    public $tries = 2;

    public function fire(Job $job, $article)
    {
        \App\use_tenant();
        note('upload', $article['id'], 'attempt', $job->attempts(), 'in', \App\database_name());
        try {
            if ($article['picture'] === 'too large') {
                throw new \LengthException('the picture is too large');
            } elseif ($job->attempts() <= $article['outages']) {
                throw new \RuntimeException('the service is away');
            }
            $job->delete();
        } catch (\LengthException $e) {
            $job->fail();
        }
    }

    public function failed($article)
    {
        note('upload', $article['id'], 'failed');
    }
}
