use super::*;

fn ours(line: &str) -> Result<String> {
    let words = translate(&Vec::from_iter(line.split(' ').map(OsString::from)))?;
    Ok(words.join(" ".as_ref()).into_string().unwrap())
}

#[test]
fn our_own_lines_are_left_alone() {
    for line in [
        "u -t 2 -c 5 -n 9 --timeout 2s",
        "-t 20 -n 200 -c 50 u",
        "u -d 10",
        "u -d 10x",
        "u --body -z -H -m:1 --expect-body=-q",
        "u -HX-A:b=c --rate=5 --json",
        "hey -c 5",
    ] {
        assert_eq!(ours(line).unwrap(), line);
    }
}

#[test]
fn a_line_with_one_meaning_is_rewritten() {
    for (pasted, meant) in [
        ("-t2 -c1k -d30 u", "-t2 -c1k --duration=30s u"),
        (
            "-d30s -R2000 --latency -U u",
            "--duration=30s --rate=2000 u",
        ),
        ("-L -T 2 --timeout 3 u", "--timeout=2s --timeout=3s u"),
        (
            "-z 10s -m post -d a=1 u",
            "--duration=10s --method=POST --body=a=1 u",
        ),
        (
            "-z 1s -m PUT -d 5 u",
            "--duration=1s --method=PUT --body=5 u",
        ),
        ("-m POST -d 5s u", "--method=POST -d 5s u"),
        ("-X POST -t 2 u", "--method=POST -t 2 u"),
        (
            "-D f -T a/b u",
            "--method=GET --body-file=f --header=Content-Type: a/b u",
        ),
        ("-a me:pw u", "--header=Authorization: Basic bWU6cHc= u"),
        (
            "-disable-keepalive -t 5 -cpus 2 u",
            "--no-keep-alive --timeout=5s --threads=2 u",
        ),
        (
            "-host=a -U b u",
            "--header=Host: a --header=User-Agent: b u",
        ),
        (
            "hey -z 5s -n 9 -c 4 -q 10 u",
            "--duration=5s -c 4 --rate=40 u",
        ),
        ("-c 1 -q 10 u", "-c 1 --rate=10 u"),
        (
            "--no-tui -n 1k -q 400 u",
            "--rate=400 --duration=2.500000s u",
        ),
        (
            "-t 500ms -r 0 --output-format json u",
            "--timeout=500ms --json u",
        ),
    ] {
        assert_eq!(ours(pasted).unwrap(), meant, "{pasted}");
    }
}

#[test]
fn any_other_gets_our_spelling() {
    for (pasted, advice) in [
        (
            "-c 4 -q 10 u",
            "`--rate 40` for hey's, or `--rate 10` for oha's",
        ),
        ("-n 100 -q 2 u", "`--rate 100 --duration 1s` for hey's"),
        ("-z 5s -t 20 u", "`--threads 20` or `--timeout 20s`"),
        ("-d {} u", "write --body"),
        ("-s post.lua u", "--method, -H and --body"),
        ("--cert a.pem u", "no client certificate"),
        ("-o csv u", "--json"),
        ("u -z", "-z needs a value"),
    ] {
        let error = ours(pasted).unwrap_err().to_string();
        assert!(error.contains(advice), "{pasted}: {error}");
    }
}
