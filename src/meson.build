directives = [
  'boundscheck=@0@'.format(get_option('boundscheck')),
  'wraparound=False',
  'cdivision=True',
  'initializedcheck=False',
  'auto_pickle=False',
]

# The core is translated once, and compiled once for each instruction set.
core_c = custom_target(
  input: 'core.pyx',
  output: 'core.c',
  depfile: 'core.c.dep',
  command: [
    meson.get_compiler('cython').cmd_array(), '-3', '-M', '--fast-fail', '-X', ','.join(directives),
    '--module-name', 'ubmfast._builds.core', '-I', meson.current_source_dir(), '-I', meson.project_source_root(),
    '@INPUT@', '-o', '@OUTPUT@',
  ],
)
core_includes = include_directories('.')
# Cython's own struct conversions trip the last warning.
core_flags = ['-ffp-contract=fast', '-fno-math-errno'] + meson.get_compiler('c').get_supported_arguments('-Wno-maybe-uninitialized')

builds = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  builds += {
    'avx2': ['-mavx2', '-mfma', '-mbmi'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mavx512bw', '-mavx512vnni', '-mfma', '-mbmi'],
  }
  py.extension_module('cpu', 'cpu.pyx', subdir: 'ubmfast/_builds', install: true)
endif

foreach name, flags : builds
  py.extension_module(
    name,
    core_c,
    c_args: core_flags + flags + ['-DPyInit_core=PyInit_' + name],
    include_directories: core_includes,
    subdir: 'ubmfast/_builds',
    install: true,
  )
endforeach
