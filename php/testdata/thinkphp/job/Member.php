<?php

namespace app\job;

use think\queue\Job;

/** Checks again later, and gives up after the third attempt. */
class Member
{
    public function check(Job $job, $member)
    {
        note('check', $member['id'], 'attempt', $job->attempts(), 'at', time());
        if ($job->attempts() < 3) {
            $job->release($member['wait']);
        }
        $job->delete();
    }
}
