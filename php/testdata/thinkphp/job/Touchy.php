<?php

namespace app\job;

class Touchy extends Act
{
    protected $tries = 10;
    public $maxExceptions = 2;

    public function failed()
    {
        note('touchy failed');
    }
}
