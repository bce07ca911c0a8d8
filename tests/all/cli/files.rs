//! A program's files. Expected values come from a native build on the host's own file system.

use crate::support::Scratch;

/// Prints what each call on a path gives, with errors by name.
const PROBE: &str = r#"#define _GNU_SOURCE
    #include <dirent.h>
    #include <errno.h>
    #include <fcntl.h>
    #include <stdio.h>
    #include <sys/stat.h>
    #include <unistd.h>
    #define E(name) errno == name ? #name :
    #define TRY(call) printf("%s: %s\n", #call, (long)(call) >= 0 ? "ok" : E(ENOENT) E(ENOTDIR) E(ELOOP) \
        E(EISDIR) E(EEXIST) E(ENOTEMPTY) E(EINVAL) E(EBADF) "other")
    static void show(const char *path) {
        char text[64] = "";
        FILE *file = fopen(path, "r");
        printf("%s has %d: %s\n", path, file ? (int)fread(text, 1, 63, file) : -1, text);
    }
    int main(void) {
        show("d/link/../top"), show("d/sub/../top");
        TRY(open("d/absent/../top", O_RDONLY)); TRY(open("d/top/../top", O_RDONLY)); TRY(open("d/top/", O_RDONLY));
        TRY(open("d/loop", O_RDONLY)); TRY(open("d/link", O_RDONLY | O_NOFOLLOW)); TRY(open("d/sub", O_WRONLY));
        TRY(open("d/top", O_RDONLY | O_EXCL)); TRY(open("d/top", O_CREAT | O_EXCL | O_WRONLY, 0600));
        TRY(open("d/top", O_RDONLY | O_DIRECTORY)); TRY(open("d/absent/new", O_CREAT | O_WRONLY, 0600));
        TRY(write(open("d/top", O_RDONLY), "x", 1)); TRY(write(open("d/top", O_WRONLY | O_APPEND), "+", 1));
        TRY(pwrite(open("d/sub/top", O_RDWR), "ab", 2, 1)); show("d/top"), show("d/sub/top");
        TRY(mkdir("d/sub", 0700)); TRY(mkdir("d/new", 0700)); TRY(rmdir("d/sub")); TRY(rmdir("d/top")); TRY(unlink("d/new"));
        TRY(rename("d/sub", "d/sub/deep/x")); TRY(rename("d/top", "d/new")); TRY(rename("d/new", "d/top"));
        TRY(rename("d/sub", "d/new")); show("d/new/top"), show("d/sub/top");
        TRY(link("d/top", "d/twin")); TRY(symlink("twin", "d/soft")); TRY(truncate("d/soft", 2)); show("d/top");
        int open_file = open("d/twin", O_RDONLY);
        TRY(unlink("d/twin")); TRY(unlink("d/top")); TRY(lseek(open_file, 0, SEEK_END) - 2); TRY(lseek(open_file, -9, SEEK_SET));
        int names = 0;
        for (DIR *folder = opendir("d"); readdir(folder);) names++;
        printf("%d names\n", names);
    }"#;

fn with_source(source: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.file("p.c", source);
    scratch
}

#[test]
#[ignore = "needs clang for WASI"]
fn paths_and_errors_are_those_of_the_host_which_stays_untouched() {
    let scratch = with_source(PROBE);
    scratch.file("d/top", "outer");
    scratch.file("d/sub/top", "inner");
    scratch
        .shell("mkdir d/sub/deep; ln -s sub/deep d/link; ln -s loop d/loop; cp -a d before")
        .exits(0);
    let simulated = scratch.beltsim("run p.c --dir d --keep-files kept").exits(0).stdout;
    scratch.shell("diff -r --no-dereference d before").exits(0);
    scratch.shell("clang p.c -o native && ./native").exits(0).prints(&simulated);
    assert_eq!(scratch.read("kept/d/new/top"), "iaber");
}

#[test]
#[ignore = "needs clang for WASI"]
fn nothing_is_written_outside_the_folder_for_kept_files() {
    let source = r#"#include <stdio.h>
        #include <sys/stat.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            symlink("../outside", "up"), symlink("/", "root"), mkdir("planted", 0700);
            for (int i = 1; i < argc; i++) { FILE *f = fopen(argv[i], "w"); if (f) fputs("new", f), fclose(f); }
        }"#;
    let scratch = with_source(source);
    scratch.file("outside/old", "old");
    scratch.shell("mkdir -p a/kept b/kept; ln outside/old a/kept/twin; ln -s ../../outside b/kept/planted").exits(0);
    let absolute = scratch.path("outside/old").display().to_string();
    let paths =
        format!("mine twin ../outside/old up/old root/x {absolute} /tmp/t /dev/null planted/old");
    scratch
        .beltsim(&format!("run p.c --keep-files a/kept -- {paths}"))
        .exits(0)
        .says("up is a symbolic link");
    scratch
        .shell("cd a/kept; find . ! -type d | sort")
        .prints("./mine\n./planted/old\n./tmp/t\n./twin\n");
    scratch
        .beltsim(&format!("run p.c --keep-files b/kept -- {paths}"))
        .exits(2)
        .says("cannot write");
    scratch.beltsim("run p.c --keep-files . -- p.c").exits(2).says("will not replace");
    scratch.shell("ls outside; cat outside/old").prints("old\nold");
}

#[test]
#[ignore = "needs clang for WASI"]
fn a_program_that_writes_without_end_runs_out_of_space() {
    let source = r#"#include <errno.h>
        #include <fcntl.h>
        #include <stdio.h>
        #include <sys/stat.h>
        #include <unistd.h>
        static char block[1 << 24];
        int main(void) {
            int file = open("/tmp/big", O_CREAT | O_WRONLY, 0600), blocks = 0;
            while (write(file, block, sizeof block) > 0) blocks++;
            printf("%d %d", blocks, errno == ENOSPC);
            for (int i = 0; sprintf(block, "%d", i), mkdir(block, 0700) == 0;) i++;
            printf(" %d", errno == ENOSPC);
            close(file), unlink("/tmp/big");
            printf(" %d", mkdir("room", 0700));
        }"#;
    let scratch = with_source(source);
    scratch.beltsim("run p.c --ideal").exits(0).prints("63 1 1 0");
}

#[test]
#[ignore = "needs clang for WASI"]
fn what_a_program_wrote_is_part_of_its_result() {
    let source = r#"#include <stdio.h>
        #include <stdlib.h>
        int main(void) { fputs(getenv("TEXT"), fopen("out", "w")); }"#;
    let scratch = with_source(source);
    scratch.beltsim("bless b.ron p.c -m tin -m gold --env TEXT=one").exits(0);
    scratch.edit("b.ron", "TEXT=one", "TEXT=two");
    scratch.beltsim("check b.ron").exits(1).says("it wrote other files");
}
