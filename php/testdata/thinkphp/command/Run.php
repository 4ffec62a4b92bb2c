<?php

namespace app\command;

use think\console\Command;
use think\console\Input;
use think\console\Output;

require_once __DIR__ . '/../functions.php';

class Run extends Command
{
    protected function configure()
    {
        $this->setName('run')->addArgument('code');
    }

    protected function execute(Input $input, Output $output)
    {
        eval('namespace App; ' . $input->getArgument('code') . ';');
    }
}
