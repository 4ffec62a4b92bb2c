<?php

namespace app\job;

/** Is pushed as an object. */
class Letter
{
    protected $to = 9007199254740993;

    public function handle()
    {
        note('letter to', $this->to);
    }
}
