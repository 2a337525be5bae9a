project(
  'ubmfast',
  'c',
  version: '0.2.0',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=gnu11', 'b_ndebug=if-release'],
)

subdir('src')

if get_option('python')
  install_subdir('ubmfast', install_dir: py.get_install_dir(), exclude_directories: run_command(
    py, '-c', 'import pathlib; [print(p.relative_to("ubmfast")) for p in pathlib.Path("ubmfast").rglob("__pycache__")]',
    check: true,
  ).stdout().split())
else
  subdir('src/library')
  executable('ubmfast-listen', 'examples/listen.c', dependencies: ubmfast_static, install: true)
endif
